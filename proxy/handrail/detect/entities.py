"""From entity names to rules. Presidio is imported only once a rule or a rare name needs it."""

from collections.abc import Collection, Mapping

from handrail.detect import credentials, encoded, tokens
from handrail.detect.patterns import operator_pattern
from handrail.detect.rules import Reader, Rule, labelled

# These show by their own shape,
SHAPED_ENTITIES = ("EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE", "US_SSN", "CN_RESIDENT_ID", "SECRET")
# and these only by a label, unless a policy asks for more.
LABELLED_ENTITIES = ("PERSON", "STREET_ADDRESS", "DATE_OF_BIRTH", "ID_NUMBER")
DEFAULT_ENTITIES = (*SHAPED_ENTITIES, *LABELLED_ENTITIES)
DEFAULT = "default"  # In a list of entities, it stands for those.

_ALWAYS_CANDIDATES = frozenset(SHAPED_ENTITIES) - {"SECRET"}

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

    return sorted({*DEFAULT_ENTITIES, *presidio.recognizers()})


def expanded(listed: Collection[str]) -> list[str]:
    """The entities that a list stands for."""
    return list(dict.fromkeys(each for name in listed for each in (DEFAULT_ENTITIES if name == DEFAULT else [name])))


def rules_for(listed: Collection[str], patterns: Mapping[str, str]) -> list[Rule | Reader]:
    """The rules for a list of entities. One that is listed by its own name is also looked for without a label."""
    from handrail.detect import emails, ibans, numbers, suffixes, urls
    from handrail.detect.structure.readers import BORN_ON, readers_for

    # Of two equal spans the first wins, and an operator's own name for a value should.
    own = [Rule(operator_pattern(source), labelled(name), longest=False) for name, source in patterns.items()]
    rules: list[Rule | Reader] = [*own, _DATA_URL]
    entities = expanded(listed)
    if "SECRET" in entities:
        rules += (*tokens.RULES, *credentials.RULES)
    if "EMAIL_ADDRESS" in entities:
        suffixes.has_public_suffix("example.com")  # Loads the suffix list now, not during a request.
        rules.append(emails.RULE)
    if "IBAN_CODE" in entities:
        rules.append(ibans.RULE)
    if wanted := numbers.ENTITIES.intersection(entities):
        rules += numbers.rules_for(wanted)
    for entity in listed:
        if entity == "URL":
            rules.append(urls.RULE)
        elif entity == "STREET_ADDRESS":
            from handrail.detect import addresses, addresses_zh

            rules += (*addresses.RULES, addresses_zh.RULE)
        elif entity == "DATE_OF_BIRTH":
            rules.append(BORN_ON)
        elif entity not in (*DEFAULT_ENTITIES, DEFAULT):
            from handrail.detect import presidio

            rules += presidio.rules_for(entity)
    rules += readers_for(frozenset(entities))
    return [*rules, encoded.decoding_rule(rules)]
