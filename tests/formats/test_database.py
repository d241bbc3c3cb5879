import json
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import psycopg
import pytest

from handrail.records import records
from tests.formats.record_database import SETTINGS, answers
from tests.formats.world import SAMPLES
from tests.support.company import Company
from tests.support.gateway import eventually


@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("*/database/*.sql")), ids=lambda path: path.stem)
def test_a_stored_database_opens_whole(sample, serve, tmp_path, request, monkeypatch):
    monkeypatch.setattr(records, "time", SimpleNamespace(time=lambda: 0))  # Or its request would have expired.
    if sample.stem == "sqlite":
        url = f"sqlite:///{tmp_path}/records.sqlite"
        with closing(sqlite3.connect(tmp_path / "records.sqlite")) as database:
            database.executescript(sample.read_text())
    else:
        with psycopg.connect(url := request.getfixturevalue("postgresql").new_database()) as database:
            database.execute(sample.read_text())
    company = Company(serve, database=url, **SETTINGS)
    stored, now = json.loads(sample.with_suffix(".json").read_text()), answers(company)
    for query, rows in stored.items():
        assert rows and [{name: new[name] for name in old} for old, new in zip(rows, now[query], strict=True)] == rows
    assert [company.ask(key).status_code for key in ("support", "data")] == [401, 200]
    eventually(lambda: company.spend("model")["m"]["requests"] == 2)
