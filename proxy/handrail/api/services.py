"""What the stages that call an operator's own service share."""

from collections.abc import Iterator
from contextlib import contextmanager

from handrail import jsonio
from handrail.api.call import Call
from handrail.api.masking import TextEdit
from handrail.errors import Unavailable, UpstreamError
from handrail.jsonio import Json


@contextmanager
def asking(service: str, call: Call, stage: str) -> Iterator[None]:
    """Timed and counted as a helper call. The service's failure is the stage's, so no fallback takes it up."""
    with call.request.record.helping(stage):
        try:
            yield
        except UpstreamError as error:
            raise Unavailable(f"its {service} {error.problem}") from None


def masked_json(value: Json, mask: TextEdit) -> Json:
    """Masked as one text, so that a key can tell what its value is."""
    return jsonio.respelled(mask(jsonio.dumps(value).decode()))
