"""From a labelled stretch of text to spans."""

import re

from handrail.detect.rules import HARMLESS, Span
from handrail.detect.structure.personal_values import extents
from handrail.detect.structure.secret_values import is_secret
from handrail.detect.structure.syntax import Syntax
from handrail.detect.structure.vocabulary import SECRETS, Kind

ENTITIES = {
    **dict.fromkeys(SECRETS, "SECRET"),
    Kind.PERSON: "PERSON",
    Kind.NAME: "PERSON",
    Kind.STREET: "STREET_ADDRESS",
    Kind.ADDRESS: "STREET_ADDRESS",
    Kind.BIRTH: "DATE_OF_BIRTH",
    Kind.ID: "ID_NUMBER",
    Kind.SSN: "US_SSN",
    Kind.CARD: "CREDIT_CARD",
    Kind.PHONE: "PHONE_NUMBER",
    Kind.GOODS: HARMLESS,
}

# What stands before the credentials in an Authorization header.
SCHEME = re.compile(
    r"(?i:basic|bearer|token|api-?key|bot|ssws|key|oauth|negotiate|ntlm|splunk|geniekey) +(?=\S+(?:\s*$|['\"]| -| \\))"
)
_LINE = re.compile(r"\S(?:[^\r\n]*\S)?")
_SSN = re.compile(r"\d{3}[ .-]?\d\d[ .-]?\d{4}")


def judged(kind: Kind, text: str, start: int, end: int, syntax: Syntax) -> list[Span]:
    """The spans in `text[start:end]`. A secret is all of it; a personal value may be only its start."""
    value = text[start:end]
    start += len(value) - len(value := value.lstrip())
    value = value.rstrip()
    if not value or kind not in ENTITIES:
        return []
    if kind in SECRETS:
        if scheme := SCHEME.match(value):
            start, value, kind = start + scheme.end(), value[scheme.end() :], Kind.SECRET
        return (
            [Span(start, start + len(value), "SECRET")] if "\n" not in value and is_secret(kind, value, syntax) else []
        )
    found = extents(kind, value.replace("\n", " ").replace("\r", " "), syntax)
    if kind is Kind.SSN and not all(_SSN.fullmatch(value, *extent) for extent in found):
        kind = Kind.ID
    if "\n" in value:  # Each line is masked by itself, so that what stands between them stays.
        found = [line.span() for extent in found for line in _LINE.finditer(value, *extent)]
    return [Span(start + low, start + high, ENTITIES[kind]) for low, high in found]
