"""From entity names to rules. Presidio is imported only once a rule or a rare name needs it."""

from collections.abc import Collection, Mapping

from handrail.detect import credentials, encoded
from handrail.detect.patterns import operator_pattern
from handrail.detect.scanner import Rule, labelled

DEFAULT_ENTITIES = (
    "EMAIL_ADDRESS",
    "PHONE_NUMBER",
    "CREDIT_CARD",
    "IBAN_CODE",
    "US_SSN",
    "CN_RESIDENT_ID",
    "SECRET",
)

_ALWAYS_CANDIDATES = frozenset(DEFAULT_ENTITIES) - {"SECRET"}

# The entity of text that must stay as it is, whatever other rules would find inside it.
INERT = ""

_DATA_URL = Rule(r";base64,[A-Za-z0-9+/]{24,}", labelled(INERT), ends_soon=True)


def is_missed_by_rules(entity: str, value: str) -> bool:
    """Whether `value` could stand somewhere without any rule finding it as a candidate."""
    if entity == "PHONE_NUMBER":
        return sum(map(str.isdigit, value)) < 9 or "/" in value
    return entity not in _ALWAYS_CANDIDATES


def all_entities() -> list[str]:
    from handrail.detect import presidio

    return sorted({*DEFAULT_ENTITIES, "STREET_ADDRESS", *presidio.recognizers()})


def rules_for(entities: Collection[str], patterns: Mapping[str, str]) -> list[Rule]:
    from handrail.detect import emails, ibans, numbers, suffixes, urls

    # Of two equal spans the first wins, and an operator's own name for a value should.
    rules = [Rule(operator_pattern(source), labelled(name), longest=False) for name, source in patterns.items()]
    rules.append(_DATA_URL)
    if "SECRET" in entities:
        rules += credentials.RULES
    if "EMAIL_ADDRESS" in entities:
        suffixes.has_public_suffix("example.com")  # Loads the suffix list now, not during a request.
        rules.append(emails.RULE)
    if "IBAN_CODE" in entities:
        rules.append(ibans.RULE)
    if wanted := numbers.ENTITIES.intersection(entities):
        rules += numbers.rules_for(wanted)
    for entity in entities:
        if entity == "URL":
            rules.append(urls.RULE)
        elif entity == "STREET_ADDRESS":
            from handrail.detect import addresses, addresses_zh

            rules += (*addresses.RULES, addresses_zh.RULE)
        elif entity not in DEFAULT_ENTITIES:
            from handrail.detect import presidio

            rules += presidio.rules_for(entity)
    return [*rules, encoded.decoding_rule(rules)]
