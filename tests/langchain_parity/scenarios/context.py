"""Summaries, cleared results, repairs, and which tools the model sees."""

from functools import partial

from handrail.testing import assistant, tool_use, user
from handrail.testing.replies import Raw
from tests.langchain_parity.guide import PAIRS
from tests.langchain_parity.scenario import BUSY, Differs, Scenario, call, calls
from tests.langchain_parity.traces import OWN
from tests.support.media import DATA, IMAGES


def reading(count):
    return [*(call("read_page", number=number) for number in range(count)), "Done."]


def takes_a_screenshot(seen):
    """Its usage counts the images, as a provider's does. LangChain goes by that."""
    reply, used = call("screenshot")(seen).render(seen), 1000 * (seen.text.count(DATA) + 1)
    return Raw(
        [step.replace(b'"total_tokens": 12', b'"total_tokens": %d' % used) for step in reply.steps], 200, reply.headers
    )


def results_in(shown):
    return [result[:8] if isinstance(result, str) else "gone" for *_, uses in shown.messages for *_, result in uses]


PAGES = [f"Page #{number}." for number in range(5)]
long_run = partial(
    Scenario, helper=["The summary."], tools=["read_page", "weather"], watch=[*PAGES, "Keep the numbers"]
)
summarized = partial(long_run, loosely=True)
SUMMARIES = [
    summarized("summary: by messages", *PAIRS["Summaries"], reading(5), turns=["Read it."]),
    summarized("summary: not yet", *PAIRS["Summaries"], reading(4), is_idle=True),
    summarized(
        "summary: by tokens, with a prompt",
        """SummarizationMiddleware(
            gpt41, summarizer=mini, trigger=("tokens", 1300), keep=("messages", 2), trim_tokens_to_summarize=None,
            summary_prompt="Keep the numbers. {messages}",
        )""",
        "- {use: summarize, model: gpt-4o-mini, trigger: {tokens: 1300}, keep_messages: 2, prompt: Keep the numbers.}",
        reading(3),
    ),
    summarized(
        "summary: by both, and no call is parted from its result",
        'SummarizationMiddleware(mini, trigger=TriggerClause(tokens=1300, messages=3), keep=("messages", 1))',
        "- {use: summarize, model: gpt-4o-mini, trigger: {messages: 2}, when: tokens >= 1300, keep_messages: 1}",
        reading(3),
    ),
    summarized(
        "summary: a 429 is tried again",
        PAIRS["Summaries"][0],
        PAIRS["Summaries"][1] + "- {use: retry, backoff: 0}",
        reading(5),
        helper=[BUSY, "The summary."],
    ),
    summarized(
        "summary: screenshots count",
        'SummarizationMiddleware(mini, trigger=("tokens", 3900), keep=("messages", 2))',
        "- {use: summarize, model: gpt-4o-mini, trigger: {tokens: 3900}, keep_messages: 2}",
        [*[takes_a_screenshot] * 4, "Done."],
        tools=["screenshot"],
    ),
    long_run(
        "summary: the task stays",
        *PAIRS["Summaries"],
        reading(5),
        turns=["Read it."],
        differs=Differs(
            "The task, after a summary",
            "shown",
            lambda trace: trace.shown[-1].messages[0][1],
            (OWN, "The summary."),
            "Read it.",
        ),
    ),
]

CLEARING = [
    long_run(
        "clearing: old results",
        *PAIRS["Clearing old results"],
        [call("weather", city="Oslo"), *reading(3)],
        verbatim=True,
    ),
    long_run(
        "clearing: arguments too",
        'ContextEditingMiddleware(edits=[ClearToolUsesEdit(1300, keep=1, clear_tool_inputs=True, placeholder="-")])',
        "- {use: context_edit, trigger: {tokens: 1300}, keep_results: 1, clear_arguments: true, placeholder: '-'}",
        reading(3),
        verbatim=True,
    ),
    long_run(
        "clearing: in steps",
        *PAIRS["Clearing old results"],
        reading(4),
        differs=Differs(
            "The turn after clearing",
            "shown",
            lambda trace: results_in(trace.shown[-1]),
            ["gone", "gone", "gone", "Page #3."],
            ["gone", "gone", "Page #2.", "Page #3."],
        ),
    ),
]

REPAIRS = [
    Scenario(
        "repair: a call with no result",
        *PAIRS["Histories and attachments that a model would refuse"],
        turns=[[user("Go."), assistant("", tool_use("weather", city="Oslo")), user("Stop.")]],
        differs=Differs(
            "A call with no result", "shown", lambda trace: trace.shown[0].messages[1][2][0][2], None, (OWN,)
        ),
    ),
    Scenario(
        "repair: an image for a backup that takes none",
        *PAIRS["Histories and attachments that a model would refuse"],
        [BUSY, "Done."],
        turns=[[user([IMAGES["chat"]])]],
        differs=Differs(
            "An image for a text model", "shown", lambda trace: [each.images for each in trace.shown], [1, 1], [1, 0]
        ),
    ),
]

MANY = ["weather", "send_email", "delete_file", "archive_file", "find_contact"]
PICKS = '{"tools": ["archive_file", "weather", "delete_file"]}'
selected = partial(
    Scenario, helper=[PICKS], tools=MANY, turns=["Tidy up."], watch=["Tidy up", "cold storage", "Be frugal"]
)
SELECTING = [
    selected("selector: the best few", *PAIRS["A helper picks the tools"]),
    selected(
        "selector: a prompt, and a second try",
        'LLMToolSelectorMiddleware(model=mini, system_prompt="Be frugal.", max_retries=1)',
        "- {use: tool_selector, model: gpt-4o-mini, prompt: Be frugal., attempts: 2}",
        helper=['{"sorry": true}', PICKS],
    ),
    selected(
        "selector: all stay if it cannot be read",
        'LLMToolSelectorMiddleware(model=mini, max_retries=0, on_parsing_failure="all")',
        "- {use: tool_selector, model: gpt-4o-mini}",
        helper=['{"sorry": true}'],
    ),
    selected(
        "selector: a made-up name",
        *PAIRS["A helper picks the tools"],
        helper=['{"tools": ["teleport"]}'],
        differs=Differs(
            "A helper that fails", "calls shown ended", lambda trace: trace.ended[0][0], "ValueError", "said"
        ),
    ),
    selected(
        "selector: once a run",
        *PAIRS["A helper picks the tools"],
        [call("weather", city="Oslo"), "Done."],
        differs=Differs("Picking tools", "calls told", lambda trace: len(trace.told), 2, 1),
    ),
]

HIDDEN = '["delete_file", "archive_file"]'
searched = partial(Scenario, tools=MANY, watch=["delete_file", "archive_file", "Look it up"])
SEARCHING = [
    searched(
        "tool search: found tools stay",
        *PAIRS["Searching tools"],
        [call("tool_search", query="cold storage"), call("archive_file", path="a"), "Done."],
        turns=["Tidy up.", "Thanks."],
    ),
    searched("tool search: nothing fits", *PAIRS["Searching tools"], [call("tool_search", query="submarine"), "Done."]),
    searched(
        "tool search: its name, and the most that it finds",
        f"""ToolSearchMiddleware(
            searchable_tools={HIDDEN}, retriever=BM25ToolRetriever(k=1), loading="bind",
            search_tool_name="find", search_tool_description="Look it up.",
        )""",
        f"- {{use: tool_search, tools: {HIDDEN}, max_results: 1, tool_name: find, description: Look it up.}}",
        [calls(("find", {"query": "file storage"})), "Done."],
    ),
    searched(
        "tool search: by meaning",
        f"""ToolSearchMiddleware(
            searchable_tools={HIDDEN}, retriever=EmbeddingToolRetriever(embeddings, k=2, score_threshold=0.3)
        )""",
        f"- {{use: tool_search, tools: {HIDDEN}, model: text-embedding-3-small, max_results: 2, threshold: 0.3}}",
        [call("tool_search", query="cold storage"), "Done."],
        differs=Differs("Embedding tools", "calls told", lambda trace: len(trace.told), 2, 1),
    ),
    *(
        searched(f"tool search: the provider's, in {api}", *PAIRS["The provider searches tools"], api=api)
        for api in ("responses", "messages")
    ),
    searched(
        "tool search: native loading",
        f'ToolSearchMiddleware(searchable_tools={HIDDEN}, loading="native")',
        PAIRS["The provider searches tools"][1],
        api="messages",
    ),
]

SCENARIOS = [*SUMMARIES, *CLEARING, *REPAIRS, *SELECTING, *SEARCHING]
