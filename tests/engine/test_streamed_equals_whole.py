"""For any reply and any cuts, of its text and of its bytes, the SDK assembles what it gets without streaming."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.testing import Say
from handrail.testing.replies import Raw
from tests.support.clients import SDK_ERRORS, error_of
from tests.support.strategies import cut, documents, texts
from tests.support.tiers import costly

FILTER = {"use": "response_filter", "terms": ["Project Falcon", "falcon", "猎鹰计划"], "patterns": [r"ID-\d+\b"]}
PII = {"use": "pii", "apply_to": ["input", "output"]}
POLICIES = {
    "restore": [{"use": "pii"}],
    "redact": [FILTER, PII],
    "deny": [{**FILTER, "action": "deny"}, PII],
    "end": [{**FILTER, "action": "end"}, PII],
    "buffered end": [{**FILTER, "action": "end", "buffer": True}],
}
PROMPT = "bo@y.org"


@pytest.mark.parametrize("policy", POLICIES)
def test_streamed_equals_whole(serve, upstream, policy, dialect):
    gateway = serve(*POLICIES[policy])
    gateway.ask(PROMPT)
    placeholder = [upstream.seen[0].last] * 4

    def outcome(stream, choices):
        try:
            return gateway.ask_all(PROMPT, stream, n=choices)
        except SDK_ERRORS as error:
            assert error_of(error)["type"] == "policy_violation"
            return error_of(error)["message"]

    @costly(examples=37)
    @given(
        content=cut(texts(placeholder) | documents(placeholder)),
        reasoning=cut(texts(placeholder)),
        arguments=st.lists(cut(documents(placeholder)), max_size=2),
        signature=st.sampled_from(["", "signed"]),
        choices=st.integers(1, 2 if dialect == "chat" else 1),
        line_end=st.sampled_from([b"\n", b"\r\n"]),
        writes=st.integers(1, 8),
    )
    def check(content, reasoning, arguments, signature, choices, line_end, writes):
        reply = Say(content, [(f"call_{n}", "f", pieces) for n, pieces in enumerate(arguments)], reasoning, signature)

        def recut(seen):
            data = b"".join(reply.render(seen).steps).replace(b"\n", line_end)
            size = len(data) // writes + 1
            return Raw([step for start in range(0, len(data), size) for step in (data[start : start + size], 0.001)])

        upstream.says(reply, recut)
        assert outcome(False, choices) == outcome(True, choices)

    check()
