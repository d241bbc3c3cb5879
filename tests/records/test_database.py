"""Migrations, and a database that is away."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import text

from handrail.policy.problems import PolicyError
from handrail.records import queue
from handrail.records.entries import Batch, DatabaseDown, SpendQuery, day_of
from handrail.records.sql import migrations
from handrail.records.sql.database import Database
from handrail.sessions.keyring import Keyring
from tests.support.company import Company
from tests.support.gateway import InProcess, eventually

KEYRING = Keyring(["s"])


@pytest.fixture
def connect(database, state_folder, closing):
    return lambda: closing(Database(database.get("database", "local"), state_folder, lambda: KEYRING))


def test_replicas_that_start_together_migrate_once(connect, monkeypatch):
    def start_together():
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(lambda each: each.keys_since(None), [connect() for _ in range(6)])) == [(0, [])] * 6

    start_together()
    with monkeypatch.context() as later:
        later.setattr(migrations, "VERSION", migrations.VERSION + 1)
        step = text("ALTER TABLE handrail_keys ADD COLUMN added INTEGER")  # A second run would fail.
        later.setitem(migrations.STEPS, migrations.VERSION, lambda connection: connection.execute(step))
        start_together()
    with pytest.raises(DatabaseDown, match="from a later release"):
        connect().keys_since(None)


def test_a_batch_that_is_sent_twice_counts_once(connect):
    database = connect()
    for number in (1, 1, 2):
        database.write(Batch(by_model={(day_of(0), "t", "k", "m"): [1, 2, 3, 4]}, number=number), "writer")
    assert database.spend(SpendQuery(by="team"))[0]["requests"] == 2


def test_requests_go_on_while_postgresql_is_down(serve, postgresql, monkeypatch):
    monkeypatch.setattr(queue, "MAX_WAITING", 3)
    settings = {"database": postgresql.new_database(), "secret": "s"}
    gateway = Company(serve, **settings)
    key, metric = gateway.new_key(team="data"), gateway.gateway.metric
    with postgresql.stopped():
        eventually(lambda: metric("database_errors_total"))
        assert {gateway.ask(each).status_code for each in (key, "support") * 5} == {200}
        assert gateway.gateway.http.get("/readyz").status_code == 200
        down = gateway.admin("GET", "requests")
        assert (down.status_code, "not-checked" in down.text) == (503, False)
        late = Company(serve, **settings)
        assert [late.ask(each).status_code for each in (key, "wrong")] == [503, 401]
    eventually(lambda: gateway.admin("GET", "spend").status_code == 200 and not metric("records_waiting"))
    kept = eventually(lambda: gateway.get("requests", status=200)["data"])
    assert (len(kept) + metric("records_dropped_total"), len(kept) < 10) == (10, True)
    assert sum(row["requests"] for row in gateway.spend("team").values()) == 10
    assert late.ask(key).status_code == 200


def test_no_request_waits_for_a_database_that_hangs(serve, postgresql):
    gateway = Company(serve, database=postgresql.new_database(), secret="s")
    key = gateway.new_key()
    with postgresql.hung():
        answers = [gateway.ask(key) for _ in range(5)]
    assert [gateway.record_of(each)["status"] for each in answers] == [200] * 5


def test_what_is_waiting_is_written_at_shutdown(write_policy, serve):
    first = Company(lambda *stages, **settings: InProcess(write_policy(*stages, **settings)))
    answer = first.ask()
    first.gateway.close()
    assert Company(serve).record_of(answer)["status"] == 200


def test_with_the_memory_store_nothing_is_written(serve, state_folder):
    gateway = Company(serve, store="memory")
    assert gateway.record_of(gateway.ask(gateway.new_key()))["key"] == "new"
    assert not state_folder.exists()


def test_a_file_beside_the_policy(serve, tmp_path):
    Company(serve, database="sqlite:///our.db").new_key()
    assert sqlite3.connect(tmp_path / "our.db").execute("SELECT name FROM handrail_keys").fetchall() == [("new",)]


@pytest.mark.parametrize("url", ["mysql://u:hunter2@h/d", "postgresql://u:hunter2/x@h/d", "h:5432"])
def test_a_wrong_address_stops_the_load_and_shows_no_password(serve, url):
    with pytest.raises(PolicyError, match="database") as raised:
        serve(database=url)
    assert "hunter2" not in str(raised.value)
