import pytest

from tests.support.payments import Payments


@pytest.fixture
def payments(serve, upstream, closing):
    return lambda *stages, **settings: closing(Payments(serve, upstream, *stages, **settings))
