"""What the model is told of a tool that Handrail has run."""

from handrail.executors.output import MARGIN, Output, Ran
from handrail.pipeline.call import Call
from handrail.pipeline.privacy.veil import veiled
from handrail.pipeline.tools.call import Result


async def as_result(call: Call, ran: Ran) -> Result:
    text = await _capped(call, ran.output)
    return Result("\n".join(filter(None, (text.rstrip("\n"), ran.note))) or "(no output)", ran.failed, ran=True)


async def _capped(call: Call, output: Output) -> str:
    """It is cut while it is masked, so that no half of a value is left for the masking to miss."""
    ends = output.ends()
    if output.size <= output.most:
        return ends[0]
    hidden, restore = await veiled(
        call, lambda hide: [hide(end).encode(errors="replace") for end in ends], trusted=False
    )
    head, tail = hidden[0], hidden[-1]
    room = (min(len(head), len(tail)) - MARGIN // 2) if len(ends) > 1 else len(head) // 2
    kept = max(1, min(output.most // 2, room))
    first, last = (restore(end.decode(errors="ignore")) for end in (head[:kept], tail[-kept:]))
    return f"{first}\n[Truncated: the output had {output.size} bytes. Only its start and end are shown.]\n{last}"
