from functools import partial

from handrail.api import Call, Duration, ModelHandler, Phase, Reply, Stage, StageCache, Traffic
from handrail.stages.requests.slow_readers import watch_for_stall
from handrail.stages.requests.stored_replies import StoredReplies


class Cache(Stage, use="cache", phase=Phase.CACHE, runs_on=Traffic.REQUEST, can_refuse=False):
    """Answers a caller's repeated request with the reply that it got before."""

    ttl: Duration = 3600
    """How long a reply is kept."""

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> Reply:
        replies = StoredReplies.of(call)
        if replies is None:
            return await proceed(call)
        cache = StageCache(call, f"{self.name}:{self.mode}", self.ttl)
        key = cache.key(*replies.identity())

        def evicted_on_discard(reply: Reply) -> Reply:
            reply.on_discard = (*reply.on_discard, partial(cache.put, {key: b""}))
            return reply

        found = await cache.claim(key, call.target.upstream.first_token_timeout if self.mode == "enforce" else 0)
        if isinstance(found, bytes):
            self.decide(call, "hit")
            return evicted_on_discard(replies.replayed(found)) if self.mode == "enforce" else await proceed(call)

        async def keep(whole: bytes | None) -> None:
            if whole:
                await cache.put({key: whole})
            await found.release()

        self.decide(call, "miss")
        try:
            # A stream moves at its client's pace. If that is slow, waiting requests should ask the model themselves.
            return evicted_on_discard(watch_for_stall(call, replies.recorded(await proceed(call), keep), found.release))
        except Exception:
            await found.release()
            raise
