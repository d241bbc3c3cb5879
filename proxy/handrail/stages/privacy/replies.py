"""The filters that restore one attempt's reply, and the check of what they had to leave in a call."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from handrail import jsonio
from handrail.api import Batch, Call, Channel, MatchAction, Rewrite, RewriteWhole, Text, View, mapping, strings
from handrail.detect.reading import Hit
from handrail.detect.rules import Rule
from handrail.detect.scanner import Scanner
from handrail.jsonio import Json, Path
from handrail.stages.privacy import links
from handrail.stages.privacy.garbled import Spellings, is_surely_placeholder, spellings_of
from handrail.stages.privacy.placeholders import PLACEHOLDERS, Value
from handrail.stages.privacy.restoring import IN_STRANGERS_LINK, Command, Restorer
from handrail.stages.privacy.traces import Restored

_LOST = (
    "It holds a placeholder that stands for no value that is known now. Use only placeholders that you were shown, "
    "exactly as they were written, or read the value again from where it came."
)


def restoring_rules(spellings: Spellings) -> list[Rule]:
    """The rules that find placeholders. The first two need a reply's values, so `refined_by` switches them on."""
    return [
        Rule(links.CANDIDATES, None, holds=links.SIGN),
        Rule(spellings.candidates, None, holds="[_ Ff0-][0-9a-fA-F]{7}", ends_soon=True),
        PLACEHOLDERS,
    ]


@lru_cache(256)
def placeholders_only(entities: frozenset[str]) -> Scanner:
    return Scanner(restoring_rules(spellings_of(entities)))


class Written:
    """What restoring has put into a request's replies, and what it could not put into their calls."""

    def __init__(self) -> None:
        self.values: dict[str, Value] = {}
        self.traces: set[Restored] = set()
        self.has_placeholders = False
        self.reasons: dict[str, str] = {}

    def reason_for(self, arguments: str, spellings: Spellings, view: View) -> str | None:
        """Why a call with these arguments must be withheld, if it must."""
        for match in spellings.find(arguments):
            if reason := self.reasons.get(match["code"]):
                return reason
            if is_surely_placeholder(match) and not _was_given(view, match["code"]):
                return _LOST
        return None


def _was_given(view: View, code: str) -> bool:
    """Whether the text came from the user or a tool. That the model wrote it before says nothing."""
    given = (part for part in view.parts if part.role != "assistant")
    return any(code in slot.text for part in given for slot in view.dialect.slots(part))


@dataclass
class ReplyRestorer:
    call: Call
    restorer: Restorer
    restores_in: Callable[[str], bool]
    decide: Callable[[str], None]
    on_arguments: Callable[[str], None]
    json_content: bool  # A reply that is JSON is restored as a whole, for the sake of its numbers and escapes.

    def scanner(self, scanner: Scanner) -> Scanner:
        return scanner.refined_by([self.restorer.refused_in_link, self.restorer.garbled_in])

    def on_placeholder(self, channel: Channel, hit: Hit) -> str | MatchAction:
        if channel.call is not None or (self.json_content and hit.in_json_string and channel.kind == "content"):
            return MatchAction.KEEP  # It is restored with its whole text.
        if hit.entity == IN_STRANGERS_LINK:
            self.decide("unrestored_link")
        elif (text := self.restorer.in_flowing_text(hit)) is not None:
            return text
        elif hit.value.startswith("["):
            self.decide("unknown_placeholder")
        return MatchAction.KEEP

    def after(self, rewrite: Rewrite) -> Callable[[Batch], Batch]:
        """One filter that does `rewrite`, and then restores what must be read as a whole."""
        whole = RewriteWhole(self._whole, json_content=self.json_content)
        return lambda batch: whole(rewrite(batch))

    def _whole(self, text: str, first: Text) -> str:
        channel, view, restorer = first.channel, self.call.request.view, self.restorer
        if channel.call is None:
            return restorer.in_json(text, reply_schema(view.body), None)
        if not self.restores_in(channel.tool):
            return text
        if not restorer.may_have_placeholders(text := restorer.with_whole_placeholders(text)):
            return text
        if channel.kind == "arguments":
            definition = mapping(view.definition(channel.tool))
            schema = definition.get("parameters") or definition.get("input_schema")
            text = restorer.in_json(text, schema, dict(self._commands(channel.tool, text)))
        else:
            text = restorer.in_text(text, self._free_form_command(text, first))
        self.on_arguments(text)
        return text

    def _commands(self, tool: str, arguments: str) -> Iterator[tuple[Path, Command]]:
        offer = self.call.turn.own_tools.get(tool)
        for each in self.call.request.services.tools.commands_in(offer.spec.name if offer else tool, arguments):
            if isinstance(each.value, list):
                words = list(map(str, each.value))
                yield from (((*each.path, at), Command("argv", words[:at])) for at in range(len(words)))
            else:
                yield each.path, Command(each.form)

    def _free_form_command(self, text: str, first: Text) -> Command | None:
        """What a custom tool's input is, or one string of a `shell`, `local_shell` or `apply_patch` call."""
        tool, path = first.channel.tool, first.path
        if first.channel.address or not (first.frame and path):
            return dict(self._commands(tool, jsonio.dumps({"input": text}).decode())).get(("input",))
        if path[-2:-1] == ("command",):
            argv = dict(strings(first.frame.data, ())) if first.frame.data else {}
            return Command("argv", [argv.get((*path[:-1], at), "") for at in range(int(path[-1]))])
        return Command("shell") if path[-2:-1] == ("commands",) or path[-1] in ("delta", "command") else None


def reply_schema(body: Mapping[str, Json]) -> Json:
    """The JSON Schema that a request sets for the reply."""
    holders = (
        body.get("response_format"),
        *(mapping(body.get(key)).get("format") for key in ("text", "output_config")),
    )
    formats = [mapping(each) for each in (*holders, body.get("output_format")) if each]
    return next((mapping(each.get("json_schema") or each).get("schema") for each in formats), None)
