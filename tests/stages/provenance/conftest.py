import pytest

from tests.stages.provenance.support import STAGE, TOOLS


@pytest.fixture
def guarded(serve):
    return lambda *others, options=None, **settings: serve(
        STAGE | (options or {}), *others, **{"tools": TOOLS, **settings}
    )
