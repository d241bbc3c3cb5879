"""A tool call's arguments, read only if every client would read them the same way."""

from handrail import jsonio
from handrail.jsonio import Json


class Unreadable(Exception):
    """A stage needed arguments that cannot be read. The message completes "its arguments …"."""


def read_arguments(text: str) -> dict[str, Json]:
    try:
        args = jsonio.loads(jsonio.utf8(text.strip() or "{}", "backslashreplace"), strict=True)
    except ValueError as error:
        raise Unreadable("repeat a key" if "duplicate" in str(error) else "are not complete, valid JSON") from None
    if not isinstance(args, dict):
        raise Unreadable("are not a JSON object")
    if len(set(map(str.casefold, args))) < len(args):  # Clients written in Go ignore letter case.
        raise Unreadable("repeat a key")
    return args
