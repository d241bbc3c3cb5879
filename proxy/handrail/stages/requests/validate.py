from functools import cached_property
from typing import Annotated

from pydantic import AfterValidator, Field

from handrail import jsonio
from handrail.api import Call, Deny, JsonObject, Message, ModelHandler, ModelOutcome, Stage, either_or_both
from handrail.jsonio import Json
from handrail.stages.requests.json_schemas import Fault, Schema


def _checked(schema: dict[str, Json]) -> dict[str, Json]:
    Schema(schema)
    return schema


JsonSchema = Annotated[JsonObject, AfterValidator(_checked)]


class Validate(Stage, use="validate"):
    """Checks requests and replies against JSON Schemas, and asks again for a reply that does not fit."""

    request: JsonSchema | None = None
    """For the request's body."""
    response: JsonSchema | None = None
    """For the reply's text, read as JSON. A reply with tool calls passes."""
    attempts: int = Field(3, ge=1, le=20)
    """In all, the first included."""

    _has_a_schema = either_or_both("request", "response")

    @cached_property
    def schemas(self) -> tuple[Schema, Schema]:
        return Schema(self.request or {}), Schema(self.response or {})

    async def wrap_model_call(self, call: Call, proceed: ModelHandler) -> ModelOutcome:
        if self.request and (faults := self.schemas[0].faults(jsonio.plain(call.request.view.body))):
            return Deny(f"The request does not fit the policy's schema: {_rules(faults)}.")
        if self.response is None:
            return await proceed(call)
        asked = call
        for attempt in range(1, self.attempts + 1):
            reply = await proceed(asked)
            messages = await reply.messages()
            answers = (each for each in messages.values() if not (each.tool_calls or reply.is_own))
            checked = ((each, self._faults(each)) for each in answers)
            message, faults = next(((each, faults) for each, faults in checked if faults), (None, []))
            if message is None:
                # What is said in a hidden turn would be joined to the answer that follows it.
                calling = next((choice for choice, each in messages.items() if each.tool_calls), None)
                return reply.with_text("", calling) if call.turn.may_be_hidden and calling is not None else reply
            if self.mode == "enforce":
                await reply.discard()
            if attempt < self.attempts:
                self.decide(call, "retry")
                asked = call.followed_by(message, self._correction(faults))
        return Deny(f"The model's reply does not fit the policy's schema: {_rules(faults)}.")

    def _faults(self, message: Message) -> list[Fault]:
        try:
            value = jsonio.loads(jsonio.utf8(message.text, "backslashreplace"), strict=True)
        except ValueError as error:
            return [Fault("it is not JSON", f"It is not valid JSON: {error}")]
        return self.schemas[1].faults(value)

    def _correction(self, faults: list[Fault]) -> str:
        details = [f"- {fault.detail}" for fault in faults]
        request = "Reply again with JSON alone, and no code fence. It must fit this JSON Schema:"
        return "\n".join(["Your reply was not valid:", *details, request, jsonio.dumps(self.response).decode()])


def _rules(faults: list[Fault]) -> str:
    return "; ".join(dict.fromkeys(fault.rule for fault in faults))
