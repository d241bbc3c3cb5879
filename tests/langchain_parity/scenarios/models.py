"""Failures, refusals, pauses, the choice of a model, and providers' caches."""

from functools import partial

from handrail.testing import failure
from tests.langchain_parity.guide import PAIRS
from tests.langchain_parity.scenario import BUSY, Differs, Scenario, call, chooses
from tests.support.endings import declining, pausing

DOWN, BAD = failure(503), failure(400)
MARKED = [{"type": "text", "text": "Be brief.", "cache_control": {"type": "ephemeral"}}]
FALLBACK = PAIRS["Fallback"]
OSLO = call("weather", city="Oslo")

FAILURES = [
    Scenario("fallback: in order, and afresh for each call", *FALLBACK, [DOWN, BUSY, OSLO, "Done."]),
    Scenario("fallback: the last error", *FALLBACK, [DOWN, failure(500), BUSY]),
    Scenario("fallback: cache marks are taken out", *FALLBACK, [DOWN, "Done."], system=MARKED),
    Scenario(
        "fallback: from Claude to another provider",
        "ModelFallbackMiddleware(gpt41), AnthropicPromptCachingMiddleware(unsupported_model_behavior='ignore')",
        "- {use: fallback, models: [gpt-4.1]}\n- use: prompt_cache",
        [DOWN, "Done."],
        system=MARKED,
        api="messages",
    ),
    Scenario(
        "fallback: on some errors only",
        "ModelFallbackMiddleware(gpt41, fallback_on=(openai.BadRequestError,))",
        "- {use: fallback, models: [gpt-4.1], errors: [400]}",
        [BAD, "Done.", DOWN],
        turns=["Go.", "Go on."],
    ),
    Scenario(
        "fallback: a bad request",
        *FALLBACK,
        [BAD, "Done."],
        differs=Differs("A 400 or a 401", "calls shown ended", lambda trace: trace.ended[0][0], "said", "error 400"),
    ),
    Scenario("retry: succeeds", *PAIRS["Retries"], [DOWN, BUSY, "Done."]),
    Scenario("retry: ends with a message", *PAIRS["Retries"], [DOWN], verbatim=True),
    Scenario("retry: not a bad request", *PAIRS["Retries"], [BAD, "Done."], is_idle=True),
    Scenario(
        "retry: ends with the error",
        'ModelRetryMiddleware(max_retries=1, on_failure="error", initial_delay=0)',
        "- {use: retry, attempts: 2, backoff: 0}",
        [DOWN],
    ),
    Scenario(
        "retry: on some errors only",
        "ModelRetryMiddleware(retry_on=(openai.RateLimitError,), initial_delay=0)",
        "- {use: retry, errors: [rate_limit], backoff: 0}",
        [BUSY, DOWN, "Done."],
    ),
    Scenario(
        "retry: inside a fallback",
        'ModelFallbackMiddleware(gpt41), ModelRetryMiddleware(max_retries=1, on_failure="error", initial_delay=0)',
        "- {use: fallback, models: [gpt-4.1]}\n- {use: retry, attempts: 2, backoff: 0}",
        [DOWN, DOWN, DOWN, "Done."],
    ),
]

refused = partial(Scenario, python="ModelRefusalMiddleware()", yaml="- use: model_refusal", replies=[declining])
MISSED = Differs("A refusal in a Chat stream", "ended", lambda trace: trace.ended[0][0], "said", "refused", True)
REFUSALS = [
    refused("refusal: an error in responses", api="responses"),
    refused("refusal: an error in messages", api="messages"),
    refused("refusal: an error in chat", differs=MISSED),
    Scenario("refusal: another model answers", *PAIRS["A model's refusal"], [declining, "Done."], api="messages"),
    Scenario("refusal: all refuse", *PAIRS["A model's refusal"], [declining], api="messages", differs=MISSED),
]

paused = partial(Scenario, api="messages", tools=[{"type": "web_search_20250305", "name": "web_search"}])
PAUSES = [
    paused(
        "pause: the turn is finished",
        *PAIRS["A paused turn"],
        [pausing("Searching."), ["Found it."]],
        watch=["Searching.", "srvtoolu_news"],
        differs=Differs("A resumed turn", "ended", lambda trace: "Searching." in trace.ended[0][1], False, True),
    ),
    paused(
        "pause: too often",
        "AnthropicPauseTurnMiddleware(max_continuations=1)",
        "- {use: resume_turn, max_resumes: 1}",
        [pausing("Searching.")],
        watch=["Searching.", "srvtoolu_news"],
    ),
]

ROUTER = PAIRS["A helper chooses the model"]
routed = partial(
    Scenario,
    replies=[OSLO, "Done."],
    helper=[chooses],
    turns=["Prove that it rains.", "Thanks."],
    watch=["Small talk", "Proofs and code", "Prefer the cheaper", "it rains", "Thanks"],
)
ROUTING = [
    routed("router: once a run", *ROUTER),
    routed(
        "router: OpenAI's",
        """OpenAIModelRouterMiddleware(
            choices={"fast": ModelChoice(nano, "Small talk"), "strong": ModelChoice(gpt41, "Proofs and code")},
            instructions="Prefer the cheaper model.",
            model=decisions,
        )""",
        ROUTER[1],
    ),
    Scenario(
        "router: its helper fails",
        *ROUTER,
        helper=[DOWN],
        differs=Differs(
            "A helper that fails", "calls shown ended", lambda trace: trace.ended[0][0], "error 503", "said"
        ),
    ),
]

cached = partial(Scenario, replies=[OSLO, "Done."], system="Be brief.")
CACHING = [
    cached("caching: Anthropic, for an hour", *PAIRS["Prompt caching"], api="messages"),
    cached(
        "caching: Anthropic",
        'AnthropicPromptCachingMiddleware(type="ephemeral")',
        "- use: prompt_cache",
        api="messages",
    ),
    cached(
        "caching: no marks for another provider",
        'AnthropicPromptCachingMiddleware(unsupported_model_behavior="ignore")',
        "- {use: prompt_cache, when: model.startsWith('claude')}",
        is_idle=True,
    ),
    *(
        cached(
            f"caching: OpenAI, in {api}",
            "OpenAIPromptCachingMiddleware(prompt_cache_key=lambda request: 'support')",
            "- use: prompt_cache",
            api=api,
        )
        for api in ("chat", "responses")
    ),
]

SCENARIOS = [*FAILURES, *REFUSALS, *PAUSES, *ROUTING, *CACHING]
