"""The requests and replies of each workload. Every text is new, so that no cache has seen it."""

import argparse
import json
import random
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

DOMAIN = "customers.example.org"
FILTERED_TERM = "Project Falcon"
REPLY_LENGTH = 1000
# What shows in a request that an address, a phone number or a card was left as it was.
RAW_SIGNS = (DOMAIN.encode(), b"on 415-", b", card 4")
# What the mock's reply says if one reached it in the last message, only in earlier ones, or not at all.
RAW_LAST, RAW_EARLIER, MASKED = "RAW_LAST", "RAW_EARLIER", "MASKED"

_SENTENCES = (
    "the order was shipped on time and we have asked our team to check each item before it goes out "
    "please confirm whether your account should stay open while support reviews this invoice next week"
)
WORDS = _SENTENCES.split()
_CHINESE = (
    "订单 已经 按时 发出 我们 请 团队 在 出库 之前 检查 每件 商品 确认 您的 账户 是否 继续 保留 客服 下周 审核 发票"
)
_CODE = Path(argparse.__file__).read_text().replace("@", " ")  # The checks know only our own addresses.

Conversation = Iterator[dict[str, Any]]


def prose(length: int) -> str:
    sentences = (" ".join(random.choices(WORDS, k=12)).capitalize() + ". " for _ in range(length // 40 + 1))
    return "".join(sentences)[:length]


def _address() -> str:
    return f"user{secrets.token_hex(4)}@{DOMAIN}"


def _card() -> str:
    digits = [4, *random.choices(range(10), k=14)]
    total = sum(sum(divmod(digit * (2 - place % 2), 10)) for place, digit in enumerate(digits))
    return "".join(map(str, [*digits, -total % 10]))


def _question() -> dict[str, Any]:
    phone = f"415-{random.randrange(200, 1000)}-{random.randrange(10_000):04}"
    return {"role": "user", "content": f"{prose(450)} I am {_address()}, on {phone}, card {_card()}. {prose(400)}"}


def _records(size: int) -> str:
    """A tool's JSON result, with ids, dates and amounts, and three addresses."""
    rows = [
        {
            "id": random.randrange(10**6),
            "date": f"2026-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
            "total": random.randrange(10**5) / 100,
            "note": prose(180) + (f" {_address()}" if row < 3 else ""),
        }
        for row in range(size // 255)
    ]
    return json.dumps({"rows": rows})


def _code(size: int) -> str:
    start = random.randrange(len(_CODE) - size)
    return f"# {secrets.token_hex(4)}\n{_CODE[start : start + size]}"


def call_id(conversation: str, turn: int) -> str:
    return "call_" + random.Random(f"{conversation}:{turn}").randbytes(12).hex()


def tool_call(id: str) -> dict[str, Any]:
    call = {"id": id, "type": "function", "function": {"name": "search", "arguments": json.dumps({"query": id[-8:]})}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


def _tool_turn(id: str, output: str) -> list[dict[str, Any]]:
    return [tool_call(id), {"role": "tool", "tool_call_id": id, "content": output}]


def _one_question(**options: Any) -> Callable[[], Conversation]:
    return lambda: iter([{"messages": [_question()], **options}])


def _history(exchanges: int = 10) -> Conversation:
    messages = []
    for _ in range(exchanges):
        messages.append({"role": "user", "content": prose(1000)})
        messages += _tool_turn(f"call_{secrets.token_hex(12)}", _code(3600))
        messages += _tool_turn(f"call_{secrets.token_hex(12)}", _records(3600))
        messages.append({"role": "assistant", "content": prose(1000)})
    yield {"messages": [{"role": "system", "content": prose(1000)}, *messages[:-1]]}


@cache
def _library() -> str:
    files = sorted(Path(argparse.__file__).parent.glob("[a-z]*.py"))
    return "".join(file.read_text("utf-8") for file in files).replace("@", " ")


def _source(size: int) -> str:
    start = random.randrange(len(_library()) - size)
    return _library()[start : start + size]


def _files() -> Conversation:
    """100 KB from anywhere in the standard library. `history` has few words, so a search soon knows them all."""
    messages = []
    for _ in range(10):
        messages += _tool_turn(f"call_{secrets.token_hex(12)}", _source(10_000))
    yield {"messages": [{"role": "user", "content": prose(1000)}, *messages, _question()]}


def agent(
    turns: int = 80, result_size: int = 5000, result: Callable[[int], str] = _records, **options: Any
) -> Conversation:
    """The mock answers each turn with the call that the next one replays, as a model would have."""
    name = secrets.token_hex(8)
    messages = [_question()]
    for turn in range(turns):
        yield {"next_call": call_id(name, turn), "messages": list(messages), **options}
        messages += _tool_turn(call_id(name, turn), result(result_size))


def _coding() -> Conversation:
    """As `agent`, with the 60 KB of tools that a coding agent declares, and source code as their results."""

    def tool(name: str) -> dict[str, Any]:
        fields = {f"field_{at}": {"type": "string", "description": prose(100)} for at in range(8)}
        parameters = {"type": "object", "properties": fields, "required": ["field_0"]}
        return {"type": "function", "function": {"name": name, "description": prose(1700), "parameters": parameters}}

    return agent(result=_source, tools=[tool("search"), *(tool(f"tool_{at}") for at in range(19))])


def _chinese_paragraph() -> str:
    """About 1 KB in UTF-8."""
    words = _CHINESE.split()
    sentences = "".join("".join(random.choices(words, k=12)) + "。" for _ in range(13))
    return f"{sentences}我的邮箱是{_address()}，电话138{random.randrange(10**8):08}。"


def _one_message(paragraph: Callable[[], str], size: int) -> Conversation:
    paragraphs = []
    while size > 0:
        paragraphs.append(paragraph())
        size -= len(paragraphs[-1].encode())
    yield {"messages": [{"role": "user", "content": "\n".join(paragraphs)}]}


def long_prose(size: int) -> Conversation:
    """One message of `size` bytes, with an address in each KB."""
    return _one_message(lambda: f"{prose(950)} Write to {_address()}.", size)


def long_chinese(size: int) -> Conversation:
    return _one_message(_chinese_paragraph, size)


def long_history(size: int) -> Conversation:
    """The messages of `history`, six to each 10 KB."""
    return _history(size // 10_000)


def long_stream(chunks: int) -> Conversation:
    return _one_question(stream=True, reply_length=5 * chunks)()


@dataclass(frozen=True)
class Workload:
    conversation: Callable[[], Conversation]
    conversations: int
    connections: int = 16

    def times(self, share: float) -> "Workload":
        """With that share of the conversations, and at least one."""
        return replace(self, conversations=max(1, int(self.conversations * share)))


WORKLOADS = {
    "small": Workload(_one_question(), 2000),
    "burst": Workload(_one_question(stream=True), 300),
    "paced": Workload(_one_question(pause=0.005, stream=True), 32),
    "history": Workload(_history, 500),
    "agent": Workload(agent, 4, connections=4),
}
# One at a time, so that no wait is a queue. Only the start is paced: longer than any gateway holds text back.
FIRST_TOKEN = Workload(_one_question(pause=0.005, paused_chunks=30, stream=True), 8, connections=1)
# Each connection sends two, so that a stream also begins while the others flow.
CROWD = Workload(_one_question(pause=0.02, stream=True), 400, connections=200)
CODE_WORKLOADS = {"files": Workload(_files, 40), "coding": Workload(_coding, 4, connections=4)}
TOOL_WORKLOADS = {
    "tools": WORKLOADS["agent"],
    "tools_streamed": Workload(partial(agent, stream=True), 4, connections=4),
}
