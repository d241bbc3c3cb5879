import pytest

from handrail.errors import NotInstalled
from handrail.models.built_in import BUILT_IN_MODELS
from handrail.models.catalog import Model


@pytest.fixture(scope="session")
def installed():
    try:
        return {name: Model(name).locate() for name in BUILT_IN_MODELS}
    except NotInstalled:
        pytest.skip("run: make models")
