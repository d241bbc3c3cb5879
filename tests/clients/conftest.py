import socket

import pytest

from tests.clients.harness import Agent
from tests.support.coding_clients import SHAPES


@pytest.fixture(scope="session", autouse=True)
def _offline():
    """The clients do whatever the scripted model says, and call their makers if they can."""
    interfaces = [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))]
    if interfaces:
        pytest.exit(f"These tests need a machine with no network, and this has {interfaces[0]}. Run: make test-clients")


@pytest.fixture(params=SHAPES)
def agent(request, tmp_path, upstream, closing):
    return closing(Agent(request.param, tmp_path, upstream))
