"""Reads code that an interpreter is given in the call, for the functions that `data/languages.toml` lists.

It is no parser of any one language. It finds those functions outside strings and comments, and works out an argument
that is made of strings, of the home folder and of variables assigned from these.
"""

import re
from collections.abc import Sequence
from functools import cache

from handrail.effects.builtins import Run
from handrail.effects.escapes import unescape
from handrail.effects.files import NONE, Entry, Words, load
from handrail.effects.model import COMPUTED, Effect
from handrail.effects.scope import DOWNLOAD, FETCHED, PLAIN, RECURSIVE, REPLACES, Scope

_STRING = r'''"""(?:[^"\\]|\\.|"(?!""))*+"""|\'\'\'(?:[^'\\]|\\.|'(?!''))*+\'\'\'|''' + "|".join(
    rf"{quote}(?:[^{quote}\\{end}]|\\.)*+{quote}?" for quote, end in (('"', "\n"), ("'", "\n"), ("`", ""))
)
_FIELD = re.compile(r"[$#]?\{([^{}]*)\}")
_CLOSING = {"(": ")", "[": "]", "{": "}"}
_LONGEST_ARGUMENT = 96
_KINDS = (
    *("run", "evaluate", "open", "read", "read_tree", "write", "delete", "delete_tree"),
    *("fetch", "query", "chdir"),
)
_SQL = re.compile(r"\s*(?:drop|truncate|delete)\s", re.IGNORECASE)


class Language(Entry, frozen=True):
    comment: str = "#"
    backticks: bool = False
    needs: dict[str, Words] = {}
    home: Words = NONE
    here: Words = NONE
    itself: Words = NONE
    temporary: Words = NONE
    neutral: Words = NONE
    harmless: Words = NONE
    run: Words = NONE
    evaluate: Words = NONE
    open: Words = NONE
    read: Words = NONE
    read_tree: Words = NONE
    write: Words = NONE
    delete: Words = NONE
    delete_tree: Words = NONE
    methods: Words = NONE
    fetch: Words = NONE
    query: Words = NONE
    chdir: Words = NONE


def language_of(script: str) -> str:
    """The language that a file's first line names, or else the shell."""
    first = script[:100].partition("\n")[0] if script.startswith("#!") else ""
    return "javascript" if "node" in first else next((name for name in _languages() if name in first), "shell")


def read(code: str, language: str, scope: Scope, cause: Effect, given: str | None, run: Run) -> bool:
    """Notes the code's effects, and says whether it runs a download."""
    scope.reading.spend(text=len(code))
    if language not in _languages():
        scope.opaque(f"{cause.target} runs code that cannot be read")
        return False
    return _Code(code, language, scope, cause, run).read(FETCHED in (given or "") or FETCHED in code)


@cache
def _languages() -> dict[str, Language]:
    languages: dict[str, Language] = load("languages.toml", dict[str, Language])
    return languages


@cache
def _lexicon(name: str) -> tuple[re.Pattern[str], dict[str, str]]:
    language = _languages()[name]
    tokens = re.compile(rf"(?:{language.comment})[^\n]*|((?:\b[rbfRBF]{{1,2}})?(?:{_STRING})|\$?\w+|[=!]=|\S|\n)", re.S)
    return tokens, {function: kind for kind in _KINDS for function in getattr(language, kind)}


class _Code:
    def __init__(self, code: str, language: str, scope: Scope, cause: Effect, run: Run) -> None:
        self._language, self._scope, self._cause, self._run = _languages()[language], scope, cause, run
        self._language_name = language
        pattern, self._kinds = _lexicon(language)
        self._tokens = [token for token in pattern.findall(code) if token]
        scope.reading.spend(len(self._tokens) // 8)
        self._missing = {
            name
            for names, words in self._language.needs.items()
            if not any(word in code for word in words)
            for name in names.split()
        }
        self._variables: dict[str, list[str]] = {}

    def read(self, fetched: bool) -> bool:
        tokens, evaluates = self._tokens, False
        for at, token in enumerate(tokens[:-3]):  # A comprehension uses its variable before it names it.
            if token == "for" and tokens[at + 2] == "in":
                self._assign(tokens[at + 1], at + 3, each=True)
            elif tokens[at + 1] == "as" and token in self._kinds:
                self._kinds = self._kinds | {tokens[at + 2]: self._kinds[token]}
        for at, token in enumerate(tokens):
            following = tokens[at + 1] if at + 1 < len(tokens) else ""
            if following in ("=", "in", "of") and token.lstrip("$").isidentifier() and tokens[at - 1] not in ".(":
                self._assign(token, at + 2, each=following != "=")
            elif token == "as" and any(each in self._language.temporary for each in tokens[max(at - 3, 0) : at]):
                self._assign(following, at - 3, each=False)
            elif token[0] == "`" and self._language.backticks:
                self._scope.run(self._string(token))
            elif following == "(" or (following[-1:] in ("'", '"') and following):
                name = f"{tokens[at - 2]}.{token}" if at > 1 and tokens[at - 1] == "." else ""
                name = name if name in self._kinds or name in self._language.harmless else token
                if name in self._kinds and name not in self._missing and tokens[at - 1] not in ("def", "function"):
                    fetched |= self._kinds[name] == "fetch"
                    evaluates |= self._call(name, at)
        return evaluates and fetched

    def _assign(self, name: str, at: int, each: bool) -> None:
        tokens = self._arguments(at, ends=("\n", ";", ":", "if", "for"))[0]
        values = self._values(tokens)
        if each and (len(values) > 1 or tokens[:1] == ["["]):
            values = [COMPUTED]
        self._variables[name] = values

    def _call(self, name: str, at: int) -> bool:
        """Says whether it runs code that is not known."""
        kind, scope, cause = self._kinds[name], self._scope, self._cause
        arguments = self._arguments(at + 1 + (self._tokens[at + 1] == "("), ends=(";",))
        if name in self._language.methods and self._tokens[at - 1] == "." and self._tokens[at - 2] not in ("os", "io"):
            receiver = self._receiver(at - 1)
            arguments = [receiver, *arguments] if name != "open" or receiver[:1] == ["Path"] else arguments
        if not arguments[0]:
            return False
        values = self._values(arguments[0])
        first, rest = values[0], [token for argument in arguments[1:] for token in argument]
        match kind:
            case "run":
                if rest[:1] == ["["]:
                    values += self._values(arguments[1])
                if len(values) > 1:
                    self._run(values, scope.child(), None)
                else:
                    scope.child().run(first)
                return first.startswith(COMPUTED)
            case "evaluate":
                if COMPUTED in first:
                    scope.opaque(f"{cause.target} runs code that is computed")
                    return True
                with scope.reading:
                    return read(first, self._language_name, scope, cause, None, self._run)
            case "fetch":
                scope.reach(first, cause)
            case "chdir":
                scope.folder = scope.resolve(first)
            case "query":
                if _SQL.match(first):
                    self._run(["sql", first], scope, None)
            case "delete" | "delete_tree":
                scope.touch("delete", first, cause, RECURSIVE if kind == "delete_tree" else PLAIN)
            case "read_tree":
                for argument in arguments:
                    scope.touch("read", self._text(argument), cause, RECURSIVE)
            case _ if len(first) < 1024:
                mode = next((token[1:-1] for token in rest[:3] if re.fullmatch(r"['\"][rwaxbt+]+['\"]", token)), "")
                if kind == "write" or (kind == "open" and {*mode} & {*"wax+"}):
                    scope.touch("write", first, cause, PLAIN if "a" in mode or "append" in name else REPLACES)
                else:
                    scope.touch("read", first, cause)
        return False

    def _arguments(self, at: int, ends: Sequence[str], tokens: Sequence[str] | None = None) -> list[list[str]]:
        """The tokens from here to the end of the brackets, split at commas."""
        found, depth = [list[str]()], 0
        for token in (tokens or self._tokens)[at : at + _LONGEST_ARGUMENT]:
            depth += (token in _CLOSING) - (token in (")", "]", "}"))
            if depth < 0 or (depth == 0 and token in ends):
                break
            if depth == 0 and token == ",":
                found.append([])
            elif token != "\n":
                found[-1].append(token)
        else:
            if at + _LONGEST_ARGUMENT < len(tokens or self._tokens):
                found[-1].append(COMPUTED)
        self._scope.reading.spend(text=sum(map(len, found)) * 8)
        return found

    def _receiver(self, dot: int) -> list[str]:
        start, depth = dot, 0
        while start > max(0, dot - _LONGEST_ARGUMENT):
            token = self._tokens[start - 1]
            depth += (token in (")", "]")) - (token in ("(", "["))
            joins = token in (".", "(", ")", "[", "]") or (
                token.isidentifier() and self._tokens[start] in (".", "(", "[")
            )
            if depth < 0 or (depth == 0 and not joins):
                break
            start -= 1
        return self._tokens[start:dot]

    def _values(self, tokens: list[str]) -> list[str]:
        """The items of a list, or one text."""
        if len(tokens) == 1 and tokens[0] in self._variables:
            return list(self._variables[tokens[0]])
        if tokens[:1] == ["["]:
            return [self._text(item) for item in self._arguments(1, (), tokens) if item] or [""]
        return [self._text(tokens)]

    def _text(self, tokens: Sequence[str]) -> str:
        language, text = self._language, ""
        for at, token in enumerate(tokens):
            bare = token.strip("'\"")
            if at > 1 and tokens[at - 2] in ("require", "__import__"):
                continue
            if bare in language.home and (
                token == bare or tokens[max(at - 2, 0)] in ("environ", "getenv", "get", "ENV", "env", "$ENV")
            ):
                text += "~"
            elif token[-1] in "'\"`" and len(token) > 1:
                text += self._string(token)
            elif token in self._variables and tokens[at - 1 : at] != ["."]:
                text += " ".join(self._variables[token])
            elif token in language.itself:
                return self._cause.target
            elif token in language.here:
                text += "."
            elif token in language.temporary:
                return f"/tmp/tmp.{COMPUTED}"
            elif token in language.fetch:
                return DOWNLOAD
            elif token in ("/", ",", "joinpath", "glob", "iterdir", "rglob"):
                text += {"rglob": "/**/", "iterdir": "/*"}.get(token, "/") if text else ""
            elif token not in language.neutral and token not in ".()[]{}+" and not text.endswith(COMPUTED):
                text += COMPUTED
        self._scope.reading.spend(text=len(text))
        return text

    def _string(self, token: str) -> str:
        body = token.lstrip("rbfRBF")
        prefix, quotes = token[: len(token) - len(body)].lower(), 3 if body[:3] in ('"""', "'''") else 1
        text = body[quotes:-quotes] if "r" in prefix else unescape(body[quotes:-quotes])
        text = text.replace("$ENV{HOME}", "~")
        if "f" in prefix or body[0] == "`" or "#{" in text:
            return _FIELD.sub(lambda field: self._text(re.findall(r"\w+|\S", field[1])[:_LONGEST_ARGUMENT]), text)
        return text
