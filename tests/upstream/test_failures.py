"""What other servers' errors mean, in the words that they use."""

import pytest

from handrail.testing import failure
from handrail.testing.replies import whole

OVERFLOWS = [
    "prompt too long; exceeded max context length by 12 tokens",
    "the input length exceeds the context length",
    "The input (9000 tokens) is longer than the model's context length (8192 tokens).",
    "Input length (160062 tokens) exceeds the maximum allowed length (59862 tokens).",
    "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 30720]",
    "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    "Invalid request: Your request exceeded model token limit: 262144 (requested: 265424)",
    "Input is too long for requested model.",
    "The number of tokens to keep from the initial prompt is greater than the context length",
    "However, the model is loaded with context length of only 4096 tokens, which is not enough.",
    "You passed 9000 input tokens. However, the model's context length is only 8192 tokens",
    "litellm.ContextWindowExceededError: litellm.BadRequestError: too much",
    "input length and `max_tokens` exceed context limit: 199000 + 8192 > 200000",
]
OTHERS = [
    "Invalid 'tools[0].function.name': string too long. Expected a string with maximum length 64",
    "Invalid 'messages[1].tool_calls': array too long.",
    "The user id is too long",
    "metadata exceeds the maximum allowed length",
    "max_tokens: 100000 > 64000, which is the maximum allowed number of output tokens",
    "Range of max_tokens should be [1, 8192]",
]
NO_CREDIT = [
    failure(402, "Insufficient Balance"),
    failure(400, "Your credit balance is too low to access the Anthropic API."),
    whole({"error": {"message": "Access denied.", "type": "Arrearage", "code": "Arrearage"}}, 400),
]


def test_only_an_overflow_counts_as_one(serve, upstream, with_backup):
    gateway, statuses = (
        serve({"use": "fallback", "models": ["spare"], "errors": ["context_overflow"]}, **with_backup),
        {},
    )
    for words in (*OVERFLOWS, *OTHERS):
        upstream.says(failure(400, words))
        statuses[words] = gateway.post("hi").status_code
    assert statuses == dict.fromkeys(OVERFLOWS, 200) | dict.fromkeys(OTHERS, 400)


@pytest.mark.parametrize("error", NO_CREDIT, ids=["402", "Anthropic", "DashScope"])
def test_no_credit_falls_back_as_a_spent_quota_does(serve, upstream, backup, with_backup, error):
    gateway = serve({"use": "fallback", "models": ["spare"]}, **with_backup)
    upstream.says(error)
    assert gateway.ask("hi").content == "from the backup"
    backup.says(error)
    reply = gateway.post("hi")
    assert (reply.status_code, reply.content) == (error.status, error.steps[0])
    assert gateway.metric("upstream_attempts_total", outcome="rate_limit") == 3
