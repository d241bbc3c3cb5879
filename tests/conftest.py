import gc
import logging
import os

import pytest
import yaml
from hypothesis import HealthCheck, settings

from handrail.testing.scripted import ScriptedServer
from tests.store.deployments import Certificates
from tests.support.clients import DIALECTS
from tests.support.copies import with_copies
from tests.support.gateway import Client, InProcess, Subprocess
from tests.support.postgresql import PostgreSQL
from tests.support.redis_server import RedisServer, free_port

pytest_plugins = ["tests.support.tiers"]

os.environ.update(
    LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false", OPENAI_AGENTS_DISABLE_TRACING="1", NO_PROXY="127.0.0.1"
)

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("EXAMPLES", 300)),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")

# With the SDKs, agents and models in memory, the collector would take a tenth of the suite's time.
gc.set_threshold(50_000)


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _no_real_state(tmp_path_factory):
    """For servers that outlive a test."""
    os.environ["HANDRAIL_STATE_DIR"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture(autouse=True)
def state_folder(tmp_path, monkeypatch):
    """The gateways of one test share it, so they are replicas of each other."""
    monkeypatch.setenv("HANDRAIL_STATE_DIR", str(folder := tmp_path / "state"))
    return folder


@pytest.fixture(scope="session")
def _one_authority(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("authority"), "CN=nobody").options["ssl_ca_certs"]


@pytest.fixture(autouse=True)
def _no_public_authorities(_one_authority, monkeypatch):
    """Every client and every new process would read them all, which takes longer than most tests."""
    monkeypatch.setenv("SSL_CERT_FILE", _one_authority)


@pytest.fixture
def upstream():
    server = ScriptedServer()
    yield server
    server.stop()


@pytest.fixture
def backup():
    server = ScriptedServer()
    server.says("from the backup")
    yield server
    server.stop()


@pytest.fixture
def dead_url():
    return f"http://127.0.0.1:{free_port()}/v1"


@pytest.fixture
def redis_server(tmp_path):
    server = RedisServer(tmp_path)
    yield server
    server.stop()


@pytest.fixture(scope="session")
def postgresql():
    yield (server := PostgreSQL(free_port()))
    server.close()


@pytest.fixture
def on_redis(redis_server):
    return {"store": redis_server.url, "secret": "a secret for tests"}


@pytest.fixture(params=["local", "redis"])
def any_store(request):
    return request.getfixturevalue("on_redis") if request.param == "redis" else {}


@pytest.fixture(params=[False, True], ids=["whole", "streamed"])
def stream(request):
    return request.param


@pytest.fixture(params=DIALECTS)
def dialect(request, monkeypatch):
    """Every gateway's `ask` and `post` speak it."""
    monkeypatch.setattr(Client, "dialect", request.param)
    return request.param


@pytest.fixture(params=["langchain", "agents_sdk", "anthropic"])
def framework(request):
    return request.param


@pytest.fixture(params=[False, True], ids=["built in", "copied"])
def also_copied(request):
    """Runs a test again with a user's copy of its stage."""
    return request.param


@pytest.fixture
def write_policy(tmp_path, upstream, request):
    is_copied = "also_copied" in request.fixturenames and request.getfixturevalue("also_copied")

    def write(*stages, main=None, **settings):
        stages = with_copies(stages, tmp_path) if is_copied else stages
        path = tmp_path / f"policy-{len(list(tmp_path.glob('policy-*')))}.yaml"
        upstreams = {"main": {"url": upstream.url, **(main or {})}, **settings.pop("upstreams", {})}
        policy = {"version": 1, "upstreams": upstreams, "default_upstream": "main", "stages": list(stages)}
        path.write_text(yaml.dump({**policy, **settings}, Dumper=yaml.CSafeDumper, sort_keys=False))
        return path

    return write


@pytest.fixture
def closing():
    opened = []
    yield lambda client: opened.append(client) or client
    for client in opened:
        client.close()


@pytest.fixture
def serve(write_policy, closing, caplog):
    """Starts Handrail with these stages and settings. The test fails if it logs a crash."""
    caplog.set_level(logging.INFO, "handrail")
    yield lambda *stages, **settings: closing(InProcess(write_policy(*stages, **settings)))
    ours = [record for record in caplog.get_records("call") if not record.name.startswith("aiohttp.server")]
    crashes = [record for record in ours if record.levelno >= logging.ERROR]
    assert not [(crash.msg, getattr(crash, "fields", crash.exc_info)) for crash in crashes if not _expected(crash)]


def _expected(crash):
    return getattr(crash, "fields", {}).get("error") == "PlannedCrash"


@pytest.fixture
def spawn(tmp_path, closing):
    return lambda *arguments, **options: closing(Subprocess(tmp_path, *arguments, **options))


@pytest.fixture
def with_backup(backup):
    return {"upstreams": {"spare": {"url": backup.url}}, "models": {"spare": {"upstream": "spare", "model": "m2"}}}
