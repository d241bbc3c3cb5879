"""How a value was written, which says how far to trust its label."""

from enum import Enum, auto


class Syntax(Enum):
    QUOTED = auto()
    CELL = auto()
    ARGUMENT = auto()  # In quotes, where the name of a secret or a prompt stands as often.
    ENVIRONMENT = auto()  # NAME=value, or a program's option. A bare word is no variable there.
    SETTING = auto()  # All the rest of the line after `name:` or `name =`. It may be code.
    LOOSE = auto()  # Among other words, in code or in a sentence.


DELIMITED = frozenset({Syntax.QUOTED, Syntax.CELL, Syntax.ARGUMENT})
UNSURE = frozenset({Syntax.ARGUMENT, Syntax.LOOSE})  # A plain word there is no secret.
