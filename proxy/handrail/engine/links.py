"""Saves what links a reply to its session, before the client can see it finish and send its next request."""

from collections.abc import Sequence

from handrail.api.reply import Reply
from handrail.dialects.base import Dialect, Traffic
from handrail.dialects.events import Batch, Finish, is_last
from handrail.dialects.transcript import Transcript
from handrail.sessions.session import Session


class LinkSaver:
    def __init__(self, session: Session, dialect: Dialect) -> None:
        self._session = session
        self._continued = dialect.has_history and dialect.traffic > Traffic.REQUEST
        self._transcript = Transcript()
        self.add = self._transcript.add

    async def save(self, finishes: Sequence[Finish]) -> None:
        finished = [(self._transcript.message(each.choice), each.names) for each in finishes]
        await self._session.save(finished if self._continued else ())

    async def read(self, reply: Reply) -> Batch:
        batch = await reply.read()
        finishes = self.add(batch)
        if finishes or is_last(batch):  # A stage may have written state after the last choice finished.
            await self.save(finishes)
        return batch
