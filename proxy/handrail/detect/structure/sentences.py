"""Reads a value that only spaces or words part from its label: "the password is …", or `--token …`."""

import re

from handrail.detect.rules import Span
from handrail.detect.source import Source
from handrail.detect.structure.joints import label_ending_at
from handrail.detect.structure.scalars import QUOTE, scalar
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.values import judged
from handrail.detect.structure.vocabulary import SECRETS, Kind, kind_of

_IN_SENTENCES = SECRETS | {Kind.BIRTH, Kind.ID, Kind.SSN, Kind.PHONE}

_DIRECTIVE = re.compile(
    r"(?:^|\s)(?:--?[A-Za-z][\w.-]*|ENV \w+|requirepass|masterauth|rootpw|login \S+\s+password)\s+\Z"
)
_OWNER = re.compile(r"[\w.-]+@[\w.-]+: ")  # As in "password for root@localhost: …".
_VERB = re.compile(r"(?<![\w.-])(?:[Pp]ass|[Pp]in|auth)(?! (?:is|was))(?: \w+)*\Z")
_BORN = re.compile(r"(?i:(?<!of )\b(?:born|birth|geboren|née?|nat[oa]|urodzon[ay])(?: \w{2})?|出生)\s*\Z")


def in_sentence(source: Source, anchor: int, start: int) -> list[Span]:
    text = source.text
    # A value may start with a word, as "May 3, 1985" and "QQ 12 34 56 C" do.
    for at in (start, text.rfind(" ", anchor, max(anchor, start - 1)) + 1):
        label = label_ending_at(source, anchor, at) if at > anchor else ""
        kind = kind_of(label)
        if kind in SECRETS:
            is_directive = _DIRECTIVE.search((source.before(anchor) + text[anchor:at])[-200:])
            is_statement = QUOTE.match(text, at, at + 1) and label.rpartition(" ")[2].isupper()
            assert kind
            if _VERB.search(label) and not is_directive:
                kind = Kind.KEY
            if owner := _OWNER.match(text, at, source.line_end(at, 96)):
                return scalar(source, kind, owner.end(), Syntax.LOOSE)
            quoted = Syntax.QUOTED if is_directive or is_statement else Syntax.ARGUMENT
            return scalar(source, kind, at, Syntax.ENVIRONMENT if is_directive else Syntax.LOOSE, quoted)
        if kind in _IN_SENTENCES and not _is_everyday_word(label):
            assert kind
            if spans := judged(kind, text, at, source.line_end(at, 48), Syntax.LOOSE):
                return spans
    return []


def _is_everyday_word(label: str) -> bool:
    """Whether a label says too little in a sentence, as in "born 7 November 1867" or Polish "nie 123456"."""
    last = label.rpartition(" ")[2]
    is_no_acronym = (len(last) <= 3 and last.islower()) or last[:1].isdigit()
    return (kind_of(last) is Kind.ID and is_no_acronym) or bool(_BORN.search(label))
