"""Giving a stored Chat or Completions reply again."""

import time
from collections.abc import Sequence

from handrail.dialects.blocks import text_of
from handrail.dialects.chat.reader import ENVELOPE
from handrail.dialects.chat.splice import CALL_KEYS, ChatSplice
from handrail.dialects.parts import mapping, sequence, string
from handrail.dialects.repeats import Assembler, ReplyCaching, new_id
from handrail.jsonio import Json

_NOT_ASSEMBLED = ("logprobs", "top_logprobs", "prompt_logprobs", "return_token_ids", "audio")
NO_USAGE = {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}


class ChoicesRepeats(ReplyCaching):
    def __init__(self, *, chat: bool) -> None:
        self._chat = chat

    def allows(self, body: dict[str, Json]) -> bool:
        one_choice = body.get("n") in (None, 1) and len(sequence(body.get("prompt"))) <= 1
        return one_choice and all(body.get(key) is None or body[key] is False for key in _NOT_ASSEMBLED)

    def assembler(self) -> Assembler:
        return ChatSplice() if self._chat else _Completion()

    def is_complete(self, whole: Json) -> bool:
        choices = sequence(whole.get("choices"))
        if [choice.get("finish_reason") for choice in choices] not in (["stop"], ["tool_calls"], ["function_call"]):
            return False
        message = mapping(choices[0].get("message"))
        return bool(text_of(message.get("content") or choices[0].get("text"), "").strip()) or any(
            map(message.get, (*CALL_KEYS, "refusal"))
        )

    def with_new_ids(self, whole: Json) -> Json:
        (choice,) = whole["choices"]
        if calls := sequence(mapping(choice.get("message")).get("tool_calls")):
            calls = [{**call, "id": new_id(call.get("id"))} for call in map(mapping, calls)]
            choice = {**choice, "message": {**choice["message"], "tool_calls": calls}}
        fresh = {"id": new_id(whole.get("id")), "created": int(time.time()), "choices": [choice]}
        return {**whole, **fresh, "usage": whole.get("usage") or NO_USAGE}


class _Completion:
    def __init__(self) -> None:
        self._top: dict[str, Json] = {}
        self._pieces: list[str] = []
        self._finish_reason: Json = None

    def feed(self, data: Json) -> Sequence[Json]:
        self._top |= {key: data[key] for key in (*ENVELOPE, "usage") if data.get(key)}
        for choice in sequence(data.get("choices")):
            self._pieces.append(string(choice.get("text")))
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
        return ()

    def end_turn(self) -> tuple[Json, bool]:
        choice = {"index": 0, "text": "".join(self._pieces), "logprobs": None, "finish_reason": self._finish_reason}
        return {**self._top, "choices": [choice]}, True
