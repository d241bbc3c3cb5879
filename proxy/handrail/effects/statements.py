"""Splits what a database's client is told into statements, without the text that is only data."""

import re

_DATA = re.compile(r"""'(?:[^']|'')*+'?|(["`])([^"`]*+)\1|--[^\n]*|/\*(?!!)(?:[^*]|\*(?!/))*+(?:\*/)?""")
_LONGEST = 2000


def statements_in(code: str) -> list[str]:
    """Each in lower case, with single spaces. Of a long one, only the start and whether it has `where` are kept."""
    bare = _DATA.sub(lambda data: "''" if data[0][0] == "'" else re.sub(r"\W", "_", data[2]) if data[1] else " ", code)
    found = (" ".join(each.split()) for each in re.split(r";|\n(?=\s?(?:flush|drop |truncate |db\.))", bare.lower()))
    return [each[:_LONGEST] + " where x" * (" where " in each[_LONGEST - 7 :]) for each in found if each]
