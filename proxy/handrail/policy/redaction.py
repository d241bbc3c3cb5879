"""Keeps secrets out of what is said about a policy: variables' values, and credentials on broken lines.

Libraries and users' stages write messages too, and may cut a value or change its case. So a message about an option
is searched for pieces of that option's variables, and any other text only for whole values.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any
from urllib.parse import quote

from handrail.jsonio import Path
from handrail.policy.problems import Problem, Unnamed
from handrail.policy.schema import PolicyFile
from handrail.policy.substitution import variables_in

HIDDEN = "(hidden)"

_MIN_PIECE = 6  # A shorter run of characters may be in both a value and a message by chance.

_URL_PASSWORD = re.compile(r"(?<=://)[^\s/]*(?=@)|(?<=://)[^\s/:]*:(?!\d*/)\S*(?=@)")
_URL_QUERY = re.compile(r"(://[^?\s'\"]*\?)[^\s'\"]+")
_RUN_ON_CREDENTIAL = re.compile(r"(?i)(?:key|secret|token|password|authorization|cookie) ?[:\uff1a=] ?(\S.*)")
_RUN_ON_KEY = re.compile(r"(?s)([\w-]*[:\uff1a=\s]).+")
_QUOTATION = re.compile(r"""(?<!\w)'([^']+)'|"([^"]+)"|: ([^\s'"]+?)(?=\)?(?:[;\s]|$))""")
_ADVICE = re.compile(r"(such as |; use one of: |; it runs on: |; did you mean ).*")


class Redactor:
    def __init__(self, written: Any, environment: Mapping[str, str]) -> None:
        self.written = written  # The file's values before variables were filled in.
        values = {name: environment.get(name, "").strip() for name in variables_in(written)}
        self._values = {name: value for name, value in values.items() if value}

    def text(self, text: str) -> str:
        """The text with `${NAME}` for a variable's whole value, and without the password or query of a URL."""
        for name, value in sorted(self._values.items(), key=lambda item: -len(item[1])):
            whole = re.escape(value)
            # A short value counts only as a name that is quoted or listed.
            listed = rf"(?<='){whole}(?=')|(?<=of: ){whole}(?=,|$)|(?<=, ){whole}(?=,|$)"
            text = re.sub(whole if len(value) >= _MIN_PIECE else listed, f"${{{name}}}", text)
        return without_url_secrets(text)

    def problem(self, problem: Problem) -> Problem:
        written = self._at(problem.path)
        secrets = {f"${{{name}}}": self._values[name] for name in variables_in(written) if name in self._values}
        public = re.sub(r"\$\{[^}]*\}", "\0", written) if isinstance(written, str) else ""
        if (run_on := _RUN_ON_CREDENTIAL.search(public)) and problem.path[-1] != "when":
            secrets[HIDDEN], public = run_on[1], public[: run_on.start(1)]
        # Advice is our own text, and hiding a piece of it would show what the value is.
        found = _ADVICE.search(problem.cause)
        advice = found[0] if found and not any(found[1] in value for value in secrets.values()) else ""
        finding = problem.cause.removesuffix(advice)
        cause = self.text(_without_pieces(finding, secrets, public))
        if cause == finding or not advice.startswith("; did you mean"):  # The nearest spelling would give it away.
            cause += advice if advice.startswith("such as") else self.text(advice)
        return problem._replace(path=self._path(problem.path), cause=cause)

    def _at(self, path: Path) -> Any:
        with suppress(LookupError, TypeError):
            value = self.written
            for step in path:
                value = value[step]
            return value
        return None

    def _path(self, path: Path) -> Path:
        """The path with secrets hidden. `key:abc`, with no space, is read as a key; a model's name may hold a colon."""
        steps: list[str | int] = []
        for depth, step in enumerate(path, 1):
            is_model = depth == 2 and path[0] in ("models", "prices") and isinstance(self._at(path[:2]), dict)
            if isinstance(step, str) and not is_model and (run_on := _RUN_ON_KEY.match(step)):
                step = run_on[1] + HIDDEN
            elif isinstance(step, Unnamed) or (depth > 2 and self._is_stray_header(path[:depth])):
                step = HIDDEN
            steps.append(step)
        return tuple(steps)

    def _is_stray_header(self, path: Path) -> bool:
        return path[-2] in ("headers", "env") and self._at(path) is None


def without_url_secrets(text: str) -> str:
    """The text without its URLs' passwords and queries. Some providers take their key in the query."""
    return _URL_QUERY.sub(rf"\1{HIDDEN}", _URL_PASSWORD.sub(HIDDEN, text))


def _without_pieces(message: str, secrets: Mapping[str, str], public: str) -> str:
    """The message with each piece of a secret replaced by its key in `secrets`. Quotations from `public` may stay."""
    labels = [""] * len(message)
    for label, value in secrets.items():
        for start, end in _pieces(message, value, public):
            labels[start:end] = [label] * (end - start)
    runs = groupby(zip(labels, message, strict=True), key=lambda pair: pair[0])
    return "".join(label or "".join(char for _, char in run) for label, run in runs)


def _pieces(message: str, value: str, public: str) -> list[tuple[int, int]]:
    forms = "\0".join((value, repr(value)[1:-1], quote(value, safe="", errors="replace"))).lower()
    places = range(len(message) - _MIN_PIECE + 1)
    spans = [
        (at, at + _MIN_PIECE)
        for at in places
        if (run := message[at : at + _MIN_PIECE]).lower() in forms and " " not in run
    ]
    # Anything as long as a PIN, where it stands whole.
    whole = re.compile(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", re.IGNORECASE)
    spans += [match.span() for match in whole.finditer(message) if len(value) >= _MIN_PIECE or _is_code(value)]
    for quotation in _QUOTATION.finditer(message):
        start, end = quotation.span(quotation.lastindex or 0)
        if (quoted := message[start:end]) in public:
            continue
        if quoted.lower() in forms:
            spans.append((start, end))
        spans += [match.span() for match in whole.finditer(message, start, end)]
    return [(start, end) for start, end in spans if message[start:end] not in PolicyFile.model_fields]


def _is_code(value: str) -> bool:
    """Whether a short value is unlikely to be a word or a number of the message's own."""
    return len(value) > 3 and not value.isalpha() and not re.fullmatch(r"10+", value)
