import pytest

from tests.support.company import Company


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def database(request):
    """Settings for an empty database of each kind."""
    is_default = request.param == "SQLite"
    return {} if is_default else {"database": request.getfixturevalue("postgresql").new_database(), "secret": "s"}


@pytest.fixture
def company(serve, database):
    """Starts a replica, with two teams and an admin of each role."""
    return lambda *stages, **settings: Company(serve, *stages, **{**database, **settings})
