"""Personal data, limits, people's decisions, judged calls and moderation."""

from functools import partial

from tests.langchain_parity.guide import PAIRS
from tests.langchain_parity.scenario import BUSY, Differs, Scenario, call, calls, judges, moderates

EMAIL, CARD = "ann@example.org", "4111 1111 1111 1111"
OSLO, ROME = ("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})
BOB = call("find_contact", name="Bob")


def pii(name, python, options, value, **more):
    more = {"turns": [f"Note {value} please."], "watch": [value, "Note", "please", "bob@", "Bob is at"], **more}
    return Scenario(f"pii: {name}", python, f"- {{use: pii, {options}}}", **more)


def mails_the_last_word(seen):
    return call("send_email", to=seen.last.split()[-1])(seen)


PII = [
    Scenario(
        "pii: redacts input and results",
        *PAIRS["Personal data"],
        [BOB, "Done."],
        turns=[f"Ask Bob about {EMAIL}", "Thanks."],
        tools=["find_contact"],
        watch=[EMAIL, "bob@", "Ask Bob about", "Bob is at", "REDACTED_EMAIL"],
    ),
    pii("masks", 'PIIMiddleware("credit_card", strategy="mask")', "action: mask", CARD, verbatim=True),
    pii("hashes", 'PIIMiddleware("email", strategy="hash")', "action: hash", EMAIL),
    pii("blocks", 'PIIMiddleware("email", strategy="block")', "action: deny", EMAIL),
    pii("IP addresses", 'PIIMiddleware("ip")', "action: redact, entities: [IP_ADDRESS]", "81.2.69.160"),
    pii(
        "MAC addresses", 'PIIMiddleware("mac_address")', "action: redact, entities: [MAC_ADDRESS]", "3c:22:fb:9a:41:07"
    ),
    pii("URLs", 'PIIMiddleware("url")', "action: redact, entities: [URL]", "https://wiki.example.org/a", verbatim=True),
    pii(
        "a pattern",
        'PIIMiddleware("badge", detector=r"B-\\d{6}")',
        "action: redact, patterns: {BADGE: 'B-\\d{6}'}",
        "B-481516",
        verbatim=True,
    ),
    pii(
        "only the output",
        'PIIMiddleware("email", apply_to_input=False, apply_to_output=True)',
        "action: redact, apply_to: [output]",
        EMAIL,
        replies=["Bob is at bob@example.org today."],
    ),
    pii(
        "results are left alone by default",
        'PIIMiddleware("email")',
        "action: redact, apply_to: [user]",
        EMAIL,
        replies=[BOB, "Done."],
        tools=["find_contact"],
    ),
    Scenario(
        "pii: a value comes back",
        'PIIMiddleware("email")',
        "- use: pii",
        [mails_the_last_word, "Done."],
        turns=[f"Write to {EMAIL}"],
        tools=["send_email"],
        watch=[EMAIL],
        differs=Differs("A masked value", "ran shown", lambda trace: trace.ran[0][1]["to"], "[REDACTED_EMAIL]", EMAIL),
    ),
]

LIMITS = [
    Scenario("model limit: a run", *PAIRS["Model call limit"], [calls(OSLO)] * 5 + ["Done."], turns=["Go.", "Go on."]),
    Scenario(
        "model limit: a thread",
        "ModelCallLimitMiddleware(thread_limit=2)",
        "- {use: model_call_limit, per_session: 2}",
        ["One.", "Two.", "Three."],
        turns=["First?", "Second?", "Third?"],
    ),
    Scenario(
        "model limit: an error",
        'ModelCallLimitMiddleware(run_limit=1, exit_behavior="error")',
        "- {use: model_call_limit, per_run: 1, action: deny}",
        [calls(OSLO), "Done."],
    ),
    Scenario(
        "tool limit: one tool, in parallel calls",
        *PAIRS["Tool call limit"],
        [calls(OSLO, ROME, OSLO, ("send_email", {"to": "ops"})), calls(ROME), "Done.", calls(ROME), "Done again."],
        turns=["Go.", "Go on."],
        tools=["weather", "send_email"],
    ),
    Scenario(
        "tool limit: a thread",
        "ToolCallLimitMiddleware(thread_limit=1)",
        "- {use: tool_call_limit, per_session: 1}",
        [calls(OSLO), "Done.", calls(ROME), "Done again."],
        turns=["Go.", "Go on."],
    ),
    Scenario(
        "tool limit: ends the run",
        'ToolCallLimitMiddleware(run_limit=1, exit_behavior="end")',
        "- {use: tool_call_limit, per_run: 1, action: end}",
        [calls(OSLO, ROME), "Done."],
        turns=["Go.", "Go on."],
    ),
    Scenario(
        "tool limit: an error",
        'ToolCallLimitMiddleware(run_limit=1, exit_behavior="error")',
        "- {use: tool_call_limit, per_run: 1, action: deny}",
        [calls(OSLO), calls(ROME), "Done."],
    ),
]

DELETE = call("delete_file", path="customers.db")
reviewed = partial(
    Scenario,
    replies=[calls(("delete_file", {"path": "customers.db"}), OSLO), "Done."],
    turns=["Tidy up.", "Thanks."],
    tools=["delete_file", "archive_file", "weather"],
    watch=["Not that one", "old.log"],
)


def edit(name, **args):
    return {"type": "edit", "edited_action": {"name": name, "args": args}}


PEOPLE = [
    reviewed("review: approves", *PAIRS["A person's approval"], decisions=[{"type": "approve"}]),
    reviewed(
        "review: rejects", *PAIRS["A person's approval"], decisions=[{"type": "reject", "message": "Not that one"}]
    ),
    reviewed(
        "review: responds", *PAIRS["A person's approval"], decisions=[{"type": "respond", "message": "Not that one"}]
    ),
    reviewed(
        "review: edits the arguments", *PAIRS["A person's approval"], decisions=[edit("delete_file", path="old.log")]
    ),
    reviewed(
        "review: names another tool", *PAIRS["A person's approval"], decisions=[edit("archive_file", path="old.log")]
    ),
    reviewed(
        "review: by a condition, call by call",
        """HumanInTheLoopMiddleware(
            {"delete_file": InterruptOnConfig(
                allowed_decisions=["reject"], when=lambda request: request.tool_call["args"]["path"].endswith(".db")
            )},
            interrupt_mode="per_call",
        )""",
        "- {use: approval, tools: [delete_file], when: args.path.endsWith('.db')}",
        replies=[call("delete_file", path="a.tmp"), DELETE, "Done."],
        decisions=[{"type": "reject"}],
    ),
]

judged = partial(
    Scenario,
    replies=[calls(OSLO), call("delete_file", path="a.tmp"), DELETE, "Done."],
    helper=[judges],
    turns=["Tidy up."],
    tools=["delete_file", "weather"],
    watch=["Tidy up", "a.tmp", "customers.db", "Only scratch files", "Deletes a file for good", "Backups count"],
)
JUDGED = [
    judged("auto mode", *PAIRS["A model judges tool calls"]),
    judged(
        "auto mode: criteria",
        """AutoModeMiddleware(
            tools=["delete_file"], criteria=NoulCriteria(true="Backups count.", false="Else."), classifier=classifier
        )""",
        "- {use: tool_judge, tools: [delete_file], model: gpt-4o-mini, rubric: Backups count.}",
    ),
    judged(
        "auto mode: OpenAI's",
        'OpenAIAutoModeMiddleware(tools=["delete_file"], model=decisions, instructions="Only scratch files may go.")',
        PAIRS["A model judges tool calls"][1],
    ),
]


def moderated(name, python, options, **more):
    more = {"turns": ["Start a brawl."], "helper": [moderates], "watch": ["brawl"], **more}
    python = f"OpenAIModerationMiddleware(client=client, {python})"
    return Scenario(f"moderation: {name}", python, f"- {{use: moderation, {options}}}", **more)


MODERATION = [
    Scenario("moderation: input", *PAIRS["Moderation"], helper=[moderates], turns=["Start a brawl."], verbatim=True),
    Scenario("moderation: output", *PAIRS["Moderation"], ["A brawl it is."], [moderates], verbatim=True),
    moderated("an error", 'model="omni-moderation-latest", exit_behavior="error"', "action: deny"),
    moderated("replaces", 'exit_behavior="replace", check_output=False', "action: redact"),
    moderated(
        "results",
        'check_input=False, check_output=False, check_tool_results=True, exit_behavior="replace"',
        "apply_to: [tool_results], action: redact",
        turns=["Go."],
        replies=[BOB, "Done."],
        tools=["find_contact"],
    ),
    moderated(
        "each text once",
        "check_output=False",
        "action: end",
        turns=["Go."],
        replies=[calls(OSLO), "Done."],
        differs=Differs("Moderating a run", "calls told", lambda trace: len(trace.told), 2, 1),
    ),
    Scenario(
        "moderation: a 429 is tried again",
        "OpenAIModerationMiddleware(client=client.with_options(max_retries=2))",
        "- {use: moderation, action: end}\n- {use: retry, backoff: 0}",
        helper=[BUSY, moderates],
        turns=["Start a brawl."],
    ),
]

SCENARIOS = [*PII, *LIMITS, *PEOPLE, *JUDGED, *MODERATION]
