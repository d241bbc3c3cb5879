import pytest

from handrail.errors import NotInstalled
from handrail.models.catalog import OUR_OWN, Model


@pytest.fixture(scope="session")
def installed():
    try:
        return {name: Model(name).locate() for name in OUR_OWN}
    except NotInstalled:
        pytest.skip("run: make models")
