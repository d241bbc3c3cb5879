"""Records a database with two keys, one of them revoked, and a user's request, as SQL for SQLite and PostgreSQL."""

import json
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import yaml

from tests.support.company import Company
from tests.support.gateway import InProcess
from tests.support.postgresql import PostgreSQL
from tests.support.redis_server import free_port

SETTINGS = {"store": "memory", "secret": "a secret for the sample"}
QUERIES = ("keys", "requests?user=张伟&stage=pii&session=s-1", "spend?by=user", "spend?by=model")


def answers(company):
    return {query: company.admin("GET", query).json()["data"] for query in QUERIES}


def record(folder):
    with tempfile.TemporaryDirectory() as scratch, closing(PostgreSQL(free_port())) as postgresql:
        file, url = Path(scratch) / "records.sqlite", postgresql.new_database()
        _use(f"sqlite:///{file}", Path(scratch), folder / "sqlite.json")
        with closing(sqlite3.connect(file)) as database:
            (folder / "sqlite.sql").write_text("\n".join(database.iterdump()) + "\n")
        _use(url, Path(scratch), folder / "postgresql.json")
        (folder / "postgresql.sql").write_text(postgresql.dump(url))


def _use(database, scratch, answers_file):
    def serve(*stages, **settings):
        (scratch / "policy.yaml").write_text(yaml.safe_dump({"version": 1, "stages": list(stages), **settings}))
        return InProcess(scratch / "policy.yaml")

    company = Company(serve, {"use": "pii"}, database=database, **SETTINGS)
    with closing(company.gateway):
        key = company.new_key("made", team="data", models=["m*"], expires="2999-01-01", metadata={"plan": "pro"})
        assert company.admin("DELETE", "keys/support-bot").is_success
        company.record_of(company.ask(key, "I am ann@x.org", headers={"x-session-id": "s-1"}, user="张伟"))
        answers_file.write_text(json.dumps(answers(company), ensure_ascii=False, indent=1) + "\n")
