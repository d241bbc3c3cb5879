from contextlib import closing

import pytest

from handrail.store.local.folder import open_folder
from handrail.store.local.store import LocalStore
from handrail.store.memory import MemoryStore
from handrail.store.redis import RedisStore
from tests.store.deployments import Certificates, Cluster, Sentinels, Single

TOPOLOGIES = ["single", *(pytest.param(each, marks=pytest.mark.slow) for each in ("sentinels", "cluster"))]


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


def _shared(kind):
    """With passwords and TLS. A test leaves it as it found it, but for the data."""

    @pytest.fixture(scope="package")
    def deployment(tmp_path_factory, certificates):
        with closing(kind(tmp_path_factory.mktemp("redis"), certificates)) as started:
            yield started

    return deployment


single, sentinels, cluster = _shared(Single), _shared(Sentinels), _shared(Cluster)


def _emptied(request):
    deployment = request.getfixturevalue(request.param)
    deployment.empty()
    return deployment


@pytest.fixture(params=TOPOLOGIES)
def deployment(request):
    return _emptied(request)


@pytest.fixture
async def connect():
    stores = []
    yield lambda url: stores.append(RedisStore(url)) or stores[-1]
    for store in stores:
        await store.close()


@pytest.fixture
async def open_local(state_folder):
    stores = []
    yield lambda: stores.append(LocalStore(open_folder(state_folder).database)) or stores[-1]
    for store in stores:
        await store.close()


@pytest.fixture(params=["memory", "local", *TOPOLOGIES])
def store(request, connect, open_local):
    opener = {"memory": MemoryStore, "local": open_local}.get(request.param)
    return opener() if opener else connect(_emptied(request).url)
