import json

from handrail import jsonio
from handrail.api.filters.holdback import HoldBack, MatchAction
from handrail.detect import entities, terms
from handrail.detect.reading import apply_edits, edits_for, reading_of
from handrail.detect.scanner import Scanner
from tests.fuzz.engine import fuzz
from tests.fuzz.mutations import ODD_VALUES, cut, garbled
from tests.fuzz.samples import ADDRESS, TERM
from tests.support.strategies import FRAGMENTS

CARD = "4111111111111111"
SCANNER = Scanner([*terms.rules_for([TERM], [r"ID-\d+", r"7\W+7"]), *entities.rules_for(entities.DEFAULT_ENTITIES, {})])
NUMBERS = [CARD, f"-{CARD}", f"{CARD}.5", f"0.{CARD}", f"{CARD}e2", f"1E+{CARD}", "7", "-7", "13800138000"]
PLANTED = [f" {TERM} ", f" {ADDRESS} ", "\ud83d", "\x00", "/", "\t"]


def document(random, depth=0):
    """Any of the ways in which JSON can be spelled."""

    def space():
        return random.choice(("", "", "", " ", "\n  ", "\t\r\n"))

    def text():
        value, escaped = "".join(random.choices(FRAGMENTS + PLANTED * 3, k=random.randint(0, 4))), random.random() / 4
        spelled = (
            f"\\u{ord(each):04X}" if random.random() < escaped and each <= "\uffff" else json.dumps(each)[1:-1]
            for each in value
        )
        return f'"{"".join(spelled)}"' if random.random() < 0.5 else jsonio.dumps(value).decode()

    roll, items = random.random(), range(random.randint(0, 3))
    if depth > 2 or (depth and roll < 0.7):
        return space() + (text() if roll < 0.45 else random.choice([*NUMBERS, "true", "null"])) + space()
    if random.random() < 0.4:
        return f"[{','.join(document(random, depth + 1) for _ in items)}]"
    return f"{{{','.join(f'{space()}{text()}{space()}:{document(random, depth + 1)}' for _ in items)}}}"


def replacement(hit):
    return f'<"\\\n{len(hit.value)}>'


def rewritten(pieces, is_json, replace=replacement):
    hold = HoldBack(SCANNER, replace, is_json=is_json)
    return "".join(hold.feed([piece], final=at == len(pieces) - 1)[0] for at, piece in enumerate(pieces))


def leaves(text):
    """Every key and value in order, with the brackets around them."""

    def walk(value):
        return ["[", *(leaf for item in value for leaf in walk(item)), "]"] if isinstance(value, list) else [value]

    def pairs(given):
        return [each for pair in given for each in pair]

    return walk(json.loads(text, object_pairs_hook=pairs, parse_int=str, parse_float=str, parse_constant=int))


def check_rewriting(pieces):
    text = "".join(pieces)
    for is_json in (None, True):
        whole = rewritten([text], is_json)
        assert rewritten([*pieces, ""], is_json) == whole
    assert rewritten(pieces, True, lambda _: MatchAction.KEEP) == text
    reading = reading_of(text, is_json=True)
    hits = reading.hits(SCANNER.scan(reading.plain).spans)
    assert apply_edits(text, edits_for([(hit, replacement(hit)) for hit in hits])) == whole
    try:
        before = leaves(text)
    except ValueError:
        return
    for old, new in zip(before, leaves(whole), strict=True):
        assert new == old or '<"\\\n' in new
        assert f" {TERM} " not in str(new) and f" {ADDRESS} " not in str(new)


def test_rewriting_keeps_json_valid_however_it_is_spelled_and_cut():
    def make(random):
        text = document(random)
        if random.random() < 0.3:
            text = garbled(random, text.encode()).decode(errors="replace")
        return (cut(random, text),)

    fuzz(make, check_rewriting, cases=400)


def check_parsing(data):
    try:
        value = jsonio.loads(data, strict=True)
    except ValueError:
        return
    assert value == json.loads(data)
    assert jsonio.loads(jsonio.dumps_exactly(value), strict=True) == value
    jsonio.loads(jsonio.dumps(value), strict=True)


def test_what_is_parsed_is_what_the_standard_library_reads_and_survives_a_round_trip():
    def make(random):
        text = document(random) if random.random() < 0.7 else json.dumps(random.choices(ODD_VALUES, k=3))
        return (garbled(random, text.encode()) if random.random() < 0.7 else text.encode(),)

    fuzz(make, check_parsing, cases=1000)
