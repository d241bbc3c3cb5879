"""Calls and results without what clients add to them, such as ids and timings. The data is in client_noise.toml."""

import re
import tomllib
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import re2

from handrail import jsonio
from handrail.jsonio import Json, utf8

_DATA = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
_MAX_HEADERS = 200  # In one text. Later ones count as output, so a huge result holds up no other request.
_SCRIPT_TOOL = "exec"  # Codex's. Its input is JavaScript, which calls the other tools.
_TOOL_IN_SCRIPT = re.compile(r"\btools(?:\.(\w+)|\[)")
_TYPED_INPUT = re.compile(r"""\bchars\b(?!["']?\s*:\s*(?:""|''|``)\s*[,}])""")


def bare_result(result: Json) -> Json:
    """A tool's result, which is a text or a list of parts, without the client's ids and timings."""
    if isinstance(result, list):
        return [_bare_part(part) for part in result]
    return _bare_text(result) if isinstance(result, str) else result


def bare_call(name: str, arguments: str) -> Json:
    """What identifies a call. All polls are alike, since each new process has a new id."""
    args = jsonio.parse_leniently(arguments)
    if _is_poll(name, args):
        return "poll"
    if isinstance(args, dict) and (remarks := _DATA["remarks"].get(name)):
        # Another client's tool of that name may take nothing else.
        args = {key: value for key, value in args.items() if key not in remarks} or args
    return [name, args]


def is_poll(name: str, arguments: str) -> bool:
    """Whether a call only waits for a process or a subagent that is running."""
    return _is_poll(name, jsonio.parse_leniently(arguments))


def _is_poll(name: str, args: Json) -> bool:
    if not isinstance(args, dict):
        return False
    if name == _SCRIPT_TOOL and isinstance(script := args.get("input"), str):
        return set(_TOOL_IN_SCRIPT.findall(script)) == {"write_stdin"} and not _TYPED_INPUT.search(script)
    wanted = _DATA["polls"].get(name)
    return wanted is not None and all(
        re2.fullmatch(utf8(pattern), utf8(str(args.get(key) or ""))) for key, pattern in wanted.items()
    )


def _bare_part(part: Json) -> Json:
    if not isinstance(part, dict):
        return bare_result(part)
    # Clients move `cache_control` along to the newest part.
    return {
        key: bare_result(value) if key == "text" else value for key, value in part.items() if key != "cache_control"
    }


def _bare_text(text: str) -> str:
    data, kept, at = utf8(text), [], 0
    for match in islice(_noise().finditer(data), _MAX_HEADERS):
        for start, end in map(match.span, range(1, match.re.groups + 1)):
            if start >= at:  # A group that took no part is at -1.
                kept.append(data[at:start])
                at = end
    return b"".join([*kept, data[at:]]).decode(errors="surrogatepass") if kept else text


@cache
def _noise() -> Any:
    return re2.compile(utf8("|".join(_DATA["results"].values())))
