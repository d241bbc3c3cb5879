import pytest

from tests.support.company import Company
from tests.support.postgresql import PostgreSQL
from tests.support.redis_server import free_port


@pytest.fixture(scope="session")
def postgresql():
    yield (server := PostgreSQL(free_port()))
    server.close()


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database(request):
    """Settings for an empty database of each kind."""
    is_default = request.param == "SQLite"
    return {} if is_default else {"database": request.getfixturevalue("postgresql").new_database(), "secret": "s"}


@pytest.fixture
def company(serve, database):
    """Starts a replica, with two teams and an admin of each role."""
    return lambda *stages, **settings: Company(serve, *stages, **{**database, **settings})
