"""The local store's folder and file. test_stores.py has what it shares with the other stores."""

import asyncio
import os
import resource
import sqlite3
import stat
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from handrail.store.base import Charge, SessionPosition, SessionUpdate, StoreDown
from handrail.store.local import folder, maintenance, transactions
from handrail.store.local.folder import UnusableFolder, open_folder
from handrail.testing import user
from tests.support.gateway import HANDRAIL, eventually
from tests.support.tools import NO_DELETE, calling

LIMIT = {"use": "model_call_limit", "per_session": 5, "action": "deny"}
SESSION = {"x-session-id": "s"}
START = SessionPosition("s", "r", {}, {})


def opened(state_folder):
    return closing(sqlite3.connect(state_folder / "store.sqlite", isolation_level=None))


def rows(state_folder):
    with opened(state_folder) as database:
        tables = ("records", "fields", "turns", "links")
        return sum(database.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for table in tables)


def test_processes_that_start_at_once_share_one_secret_and_one_count(state_folder):
    script = """if 1:
        import asyncio, sys
        from handrail.store.base import Charge, SessionPosition
        from handrail.store.local.folder import location, open_folder
        from handrail.store.local.store import LocalStore

        async def main():
            print(flush=True)
            sys.stdin.read()
            folder, taken = open_folder(location()), 0
            store, start = LocalStore(folder.database), SessionPosition("s", "r", {}, {})
            for _ in range(200):
                loaded = await store.load_session("me", start, None, Charge("c", 1, 500), 60)
                taken += not loaded.exceeded
            print(folder.secret, taken)

        asyncio.run(main())"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    processes = [subprocess.Popen([sys.executable, "-c", script], **pipes) for _ in range(3)]
    for each in processes:
        each.stdout.readline()
    with ThreadPoolExecutor(3) as pool:
        said = [out.split() for out, _ in pool.map(lambda each: each.communicate(""), processes)]
    assert (len({secret for secret, _ in said}), sum(int(taken) for _, taken in said)) == (1, 500)


def test_workers_count_exactly_and_all_of_it_survives_kill_9(spawn, write_policy, upstream):
    policy = write_policy(LIMIT, {"use": "pii"})
    first = spawn("--policy", policy, "--workers", 2)
    first.ask("I am ann@example.org", session="values")
    with ThreadPoolExecutor(16) as pool:
        statuses = [each.status_code for each in pool.map(lambda _: first.post("hi", SESSION), range(40))]
    first.kill()

    upstream.says(upstream.seen[0].placeholders[0])
    second = spawn("--policy", policy)
    assert (statuses.count(200), second.post("hi", SESSION).status_code) == (5, 403)
    assert second.ask("Who am I?", session="values").content == "ann@example.org"


def test_the_folder_is_its_owners_alone_and_holds_nothing_readable(serve, upstream, state_folder):
    state_folder.mkdir(0o755)
    gateway = serve(
        LIMIT, NO_DELETE, {"use": "pii"}, {"use": "cache"}, {"use": "budget", "tokens": 9999, "per": "user"}
    )
    upstream.says(calling("delete", path="/srv/precious"), "A private answer.")
    headers = {"authorization": "Bearer the-clients-key"}
    gateway.ask("I am ann@example.org", session="the-session", user="the-user", headers=headers)
    files = list(state_folder.iterdir())
    stored = subprocess.run(["cat", *files], capture_output=True).stdout  # Closing one here would drop SQLite's locks.
    assert rows(state_folder) > 5
    assert [each for each in (b"ann@", b"precious", b"private", b"the-") if each in stored] == []
    assert {stat.S_IMODE(each.stat().st_mode) for each in files} == {0o600}
    assert stat.S_IMODE(state_folder.stat().st_mode) == 0o700


def test_the_default_folder_is_the_users_own(monkeypatch, tmp_path):
    monkeypatch.delenv("HANDRAIL_STATE_DIR")
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert folder.location() == tmp_path / "handrail"


def test_other_stores_and_offline_commands_write_nothing(serve, write_policy, state_folder, tmp_path):
    policy = write_policy(LIMIT, {"use": "pii"})
    cases = tmp_path / "p.test.yaml"
    cases.write_text(f"policy: {policy.name}\ncases: [{{name: n, request: hi, expect: {{client: {{text: ok}}}}}}]")
    script = "import sys; from handrail.cli import main; sys.exit(any(main(each.split()) for each in sys.argv[1:]))"
    commands = (f"check {policy}", f"scan --policy {policy}", f"test {cases}")
    subprocess.run([sys.executable, "-c", script, *commands], input=b"hi", check=True)
    serve(LIMIT, store="memory").ask("hi")
    assert not state_folder.exists()


def test_a_folder_that_cannot_be_used_stops_the_start(state_folder):
    state_folder.write_text("a file")
    ended = subprocess.run([*HANDRAIL, "serve", "--port", "0", "--workers", "2"], capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "")
    assert f"the state folder {state_folder} cannot be used: it is not a folder" in ended.stderr


def _newer(path):
    with opened(path) as database:
        database.execute("PRAGMA user_version = 2")


DAMAGE = {
    "is missing or empty": lambda path: (path / "store.sqlite").write_bytes(b""),
    "database is missing": lambda path: (path / "store.sqlite").unlink(),
    "not a database": lambda path: (path / "store.sqlite").write_bytes(b"x" * 9000),
    "log of its database is damaged": lambda path: (path / "store.sqlite-wal").write_bytes(b"x" * 9000),
    "secret is missing": lambda path: (path / "secret").unlink(),
    "secret is missing or damaged": lambda path: (path / "secret").write_bytes(b"\xff"),
    "has format 2": _newer,
    "all users share it": lambda path: path.chmod(0o1777),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_nothing_is_started_afresh_in_silence(state_folder, cause):
    open_folder(state_folder)
    DAMAGE[cause](state_folder)
    before = {each.name: each.read_bytes() for each in state_folder.iterdir()}
    with pytest.raises(UnusableFolder, match=f"{state_folder} cannot be used: .*{cause}"):
        open_folder(state_folder)
    assert {each.name: each.read_bytes() for each in state_folder.iterdir()} == before


def test_a_set_up_that_was_cut_short_is_done_again(state_folder):
    state_folder.mkdir()
    (state_folder / "secret.new").write_text("12")
    (state_folder / "store.sqlite").write_text("half")
    assert open_folder(state_folder) == open_folder(state_folder)


@pytest.mark.parametrize("harm", ["removed", "overwritten"])
def test_damage_while_serving_fails_closed(serve, upstream, state_folder, monkeypatch, harm):
    monkeypatch.setattr(maintenance, "INTERVAL", 0.02)
    serve(LIMIT).close()
    file = state_folder / "store.sqlite"
    if harm == "overwritten":
        file.write_bytes(file.read_bytes()[:1024].ljust(file.stat().st_size, b"x"))
    gateway = serve(LIMIT)
    if harm == "removed":
        file.unlink()
    eventually(lambda: gateway.http.get("/readyz").status_code == 503)
    refused = gateway.post("hi")
    assert (refused.status_code, upstream.seen) == (503, [])
    assert "the local store is unavailable" in refused.text


def test_a_full_disk_fails_closed_and_loses_no_count(spawn, write_policy, upstream):
    gateway = spawn("--policy", write_policy(LIMIT | {"per_session": 2}))
    assert gateway.post("hi", SESSION).status_code == 200
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    assert (gateway.post("hi", SESSION).status_code, gateway.http.get("/readyz").status_code) == (503, 503)
    resource.prlimit(gateway.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert [gateway.post("hi", SESSION).status_code for _ in range(2)] == [200, 403]
    assert len(upstream.seen) == 2


def test_a_busy_database_holds_up_only_those_who_need_it(serve, state_folder, monkeypatch):
    gateway = serve(LIMIT)
    with opened(state_folder) as other, ThreadPoolExecutor(1) as background:
        other.execute("BEGIN IMMEDIATE")
        waiting = background.submit(gateway.post, "hi")
        eventually(lambda: gateway.metric("requests_in_flight") == 1)
        assert (gateway.http.get("/healthz").status_code, waiting.done()) == (200, False)
        other.execute("COMMIT")
        assert waiting.result().status_code == 200

        monkeypatch.setattr(transactions, "BUSY_SECONDS", 0.05)
        other.execute("BEGIN IMMEDIATE")
        assert "keeps its database locked" in gateway.post("hi").text


def test_a_call_is_not_released_if_its_guards_could_not_follow_it(serve, upstream, state_folder, monkeypatch):
    monkeypatch.setattr(transactions, "BUSY_SECONDS", 0.05)
    gateway = serve(NO_DELETE)
    with closing(
        sqlite3.connect(state_folder / "store.sqlite", isolation_level=None, check_same_thread=False)
    ) as other:
        upstream.says(lambda seen: other.execute("BEGIN IMMEDIATE") and calling("fetch")(seen))
        assert gateway.post([user("Go.")]).status_code == 503


async def test_expired_rows_go_and_their_room_is_used_again(open_local, state_folder, monkeypatch):
    monkeypatch.setattr(maintenance, "INTERVAL", 0.05)
    store, sizes = open_local(), []

    async def request():
        position = SessionPosition(os.urandom(8).hex(), "r", {}, {})
        await store.load_session("me", position, None, Charge("calls"), 1)
        await store.save_session(
            "me", position, SessionUpdate("s", [os.urandom(8).hex()], {"a": b"x" * 900}, {"b": b"y"}), 1
        )

    for _ in range(2):
        await asyncio.gather(*(request() for _ in range(700)))
        await asyncio.to_thread(eventually, lambda: rows(state_folder) == 0)
        with opened(state_folder) as database:
            sizes += database.execute("PRAGMA page_count").fetchone()
    assert sizes[1] < 1.3 * sizes[0]


async def test_a_caller_that_would_fill_the_disk_is_refused_alone(open_local, monkeypatch):
    monkeypatch.setattr(maintenance, "INTERVAL", 0.02)
    monkeypatch.setattr(maintenance, "LEAST_SHARE", 0)
    monkeypatch.setattr(maintenance.shutil, "disk_usage", lambda _: disk)
    disk, store = SimpleNamespace(free=50_000), open_local()
    await store.put("busy", {"a": b"x" * 100_000}, 60)

    async def is_served(scope):
        try:
            return bool(await store.load_session(scope, START, None, Charge("calls"), 60))
        except StoreDown:
            return False

    async def until(expected):
        deadline = time.monotonic() + 30
        while [await is_served("busy"), await is_served("quiet")] != expected:
            assert time.monotonic() < deadline
            await asyncio.sleep(0.01)

    await until([False, True])
    disk.free = 10**9
    await until([True, True])
