import random
import re
import string

from handrail.api.filters.holdback import HoldBack
from handrail.detect.entities import DEFAULT, INERT, rules_for
from handrail.detect.reading import reading_of
from handrail.detect.scanner import Scanner

DEFAULTS = Scanner(rules_for([DEFAULT], {}), skips_colours=True)
PASSWORD = "Falcon" + "42!"
KEY = "".join(random.Random(1).choices(string.ascii_letters + string.digits, k=32))


def found(text, scanner=DEFAULTS):
    reading = reading_of(text)
    hits = reading.hits(scanner.scan(reading.plain).spans)
    return [(hit.entity, text[hit.start : hit.end]) for hit in hits if hit.entity != INERT]


def streamed(pieces, scanner=DEFAULTS):
    hold = HoldBack(scanner, lambda hit: f"<{hit.entity}>", is_json=None)
    return "".join(hold.feed([piece], final=False)[0] for piece in pieces) + hold.feed([""], final=True)[0]


def check_marked(marked, entity, scanner=DEFAULTS):
    """The values between ‹ and › are all that is found, whole or a character at a time."""
    marked = marked.replace("«v»", f"‹{PASSWORD}›").replace("«k»", f"‹{KEY}›")
    text = re.sub("[‹›]", "", marked)
    assert found(text, scanner) == [(entity, value) for value in re.findall("‹([^›]*)›", marked)]
    assert streamed(text, scanner) == streamed([text], scanner)
