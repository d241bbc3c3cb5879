from itertools import permutations

import pytest

from tests.support.clients import DIALECTS
from tests.support.gateway import Client


@pytest.fixture(params=permutations(DIALECTS, 2), ids=" on ".join)
def pair(request, monkeypatch):
    """A client's dialect, which every gateway's `ask` and `post` then speak, and the only one that its server has."""
    monkeypatch.setattr(Client, "dialect", request.param[0])
    return request.param


@pytest.fixture
def bridge(serve, pair):
    return lambda *stages, **settings: serve(*stages, main={"speaks": [pair[1]]}, **settings)
