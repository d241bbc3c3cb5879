"""What goes upstream when the helper that was to shorten a conversation has failed."""

from handrail.errors import UpstreamError
from handrail.pipeline.call import Call
from handrail.pipeline.own_calls.helper import Helper, HelperFailed
from handrail.pipeline.reply import Reply
from handrail.pipeline.stage import ModelHandler


async def without_helper(
    helper: Helper, failure: HelperFailed, last_resort: Call | None, proceed: ModelHandler
) -> Reply:
    """Sends the whole history, and `last_resort` only if the model will not take that."""
    helper.gave_up(failure)
    try:
        return await proceed(helper.call)
    except UpstreamError as error:
        if last_resort is None or error.kind not in ("context_overflow", "bad_request"):
            raise
    return await proceed(last_resort)
