"""What goes upstream when the helper that was to shorten a conversation has failed."""

from handrail.api import Call, Helper, HelperFailed, ModelHandler, Reply, UpstreamError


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
