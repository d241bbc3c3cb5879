"""Lends a user's stage its session's `state`."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from handrail.api.call import Call
from handrail.api.stage import Stage


@asynccontextmanager
async def with_state(stage: Stage, call: Call) -> AsyncIterator[Call]:
    """Gives the call its session's `state`, and saves it afterwards. Stages in shadow have their own."""
    state = await call.request.session.state(stage.mode)
    try:
        yield call._replace(state=state.values)
    finally:
        state.keep()
