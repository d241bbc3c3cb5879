import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from handrail import (
    Deny,
    End,
    Message,
    Result,
    Skip,
    Stage,
    Unavailable,
    after_agent,
    after_model,
    after_tool,
    before_agent,
    before_model,
    before_tool,
    dynamic_prompt,
    wrap_model_call,
    wrap_tool_call,
)
from handrail.testing import Gateway, Say, assistant, failure, result, system, tool_use, user
from handrail.testing.replies import DONE, Raw, chunk
from tests.support.clients import DIALECTS, every_dialect
from tests.support.context import working
from tests.support.gateway import Client, eventually
from tests.support.tools import NO_DELETE, results, run_agent


@pytest.fixture
def running(closing):
    """The kit's gateway, and a client of it that uses the official SDKs."""

    def start(*stages):
        gateway = closing(Gateway(stages=stages))
        return gateway, closing(Client(gateway.url))

    return start


@wrap_model_call
async def wrapped(call, proceed):
    return (await proceed(call)).prefixed("WRAPPED:")


@every_dialect
def test_each_hook_fires_when_its_name_says(running, stream):
    fired = []

    def noting(decorator):
        def function(*arguments):
            fired.append(decorator.__name__)

        function.__name__ = decorator.__name__
        return decorator(function)

    hooks = (before_model, after_model, before_tool, after_tool, before_agent, after_agent)
    gateway, client = running(*map(noting, hooks))
    gateway.model.says(working(2))
    _, history = run_agent(client, "Go.", stream)
    step = ["before_model", "after_model", "before_tool", "after_tool"]
    assert fired == ["before_agent", *step, *step, "before_model", "after_model", "after_agent"]
    fired.clear()
    run_agent(client, "Again.", stream, history=history)
    assert fired == ["before_agent", "before_model", "after_model", "after_agent"]


def test_a_run_begins_and_ends_once_through_retries_hidden_turns_and_a_forced_end(running):
    fired = []
    begun = before_agent(lambda call: fired.append("begun"))
    ended = after_agent(lambda call, message: fired.append(message.text))
    ends = {"use": "tool_rules", "rules": [{"tools": ["delete"]}, {"action": "end", "message": "Stopped."}]}
    gateway, client = running(
        {"use": "retry", "backoff": 0}, ends, {"use": begun, "name": "a"}, {"use": ended, "name": "b"}
    )
    gateway.model.says(failure(500), Say(calls=[tool_use("delete")]), Say(calls=[tool_use("drop")]))
    client.ask("Go.")
    assert fired == ["begun", "Stopped."]


@every_dialect
def test_a_prefix_reaches_every_copy_and_the_stream_keeps_flowing(running, stream):
    gateway, client = running(wrapped, {"use": "pii"})
    gate = threading.Event()
    gateway.model.says(
        lambda seen: Say(f"{seen.placeholders[0]} it is.", reasoning="Hm."),
        Say(calls=[tool_use("f")]),
        ["first", gate, "second"],
    )
    answer = client.ask("ann@x.org", stream)
    assert (answer.content, answer.reasoning) == ("WRAPPED:ann@x.org it is.", "Hm.")
    assert client.ask("Go.", stream).content == ""
    pieces = filter(None, client.pieces())
    assert next(pieces) == "WRAPPED:first"
    gate.set()
    assert list(pieces) == ["second"]


def test_every_choice_gets_the_prefix_and_the_hook(running, stream):
    _, client = running(wrapped, after_model(lambda call, message: message.text.upper()))
    assert [each.content for each in client.ask_all("Go.", stream, n=2)] == ["WRAPPED:OK"] * 2


@every_dialect
@pytest.mark.parametrize(
    "said", [Say("Old words."), Say("Old.", [tool_use("f")]), Say(calls=[tool_use("f")])], ids=["text", "both", "call"]
)
@pytest.mark.parametrize("new", ["New.", ""])
def test_after_model_replaces_the_text_and_keeps_the_calls(running, said, new, stream):
    gateway, client = running(after_model(lambda call, message: new))
    gateway.model.says(said)
    answer = client.ask("Go.", stream)
    assert (answer.content, answer.calls) == (new, list(said.calls))


def test_logprobs_do_not_give_replaced_text_away():
    with Gateway(stages=[after_model(lambda call, message: "New.")]) as gateway:
        gateway.model.says(Raw([chunk({"content": "Old"}, "stop", logprobs={"content": [{"token": "Old"}]}), DONE]))
        assert "Old" not in gateway.ask("Go.", stream=True).raw


@every_dialect
def test_a_hook_that_only_looks_lets_the_stream_flow(running):
    seen, gate = [], threading.Event()

    @after_agent(buffer=False)
    def look(call, message):
        call.state["replies"] = call.state.get("replies", 0) + 1
        seen.append((message.text, call.state["replies"]))

    gateway, client = running(look)
    gateway.model.says(["first", gate, " second"])
    pieces = filter(None, client.pieces())
    assert (next(pieces), seen) == ("first", [])
    gate.set()
    list(pieces)
    client.ask([user("hi"), assistant("first second"), user("More.")], True)
    assert seen == [("first second", 1), ("first second", 2)]


@pytest.mark.parametrize("api", DIALECTS)
@pytest.mark.parametrize(
    "decorator", [before_agent, before_model, after_model, before_tool, after_tool], ids=lambda each: each.__name__
)
@pytest.mark.parametrize(("verdict", "status"), [(End, 200), (Deny, 403)])
@pytest.mark.rotate("api", "stream")
def test_any_hook_can_end_the_run_or_refuse(api, decorator, verdict, status, stream):
    use = tool_use("read")
    history = [user("Go."), *([assistant(None, use), result(use.id, "text")] if decorator is after_tool else [])]
    with Gateway(stages=[{"use": decorator(lambda *_: verdict("Enough.")), "name": "own"}]) as gateway:
        gateway.model.says(Say(calls=[tool_use("launch")]))
        answer = gateway.ask(history, api=api, stream=stream)
        assert (answer.status, answer.error or answer.text, "launch" in answer.raw) == (status, "Enough.", False)
        assert answer.decisions == [("own", verdict.__name__.lower())]


@pytest.mark.parametrize("api", DIALECTS)
def test_a_call_can_be_read_and_changed(api):
    @before_model
    def change(call):
        assert (call.route, call.system, call.user_text, call.tools) == (api, "Own.", "three", {"read", "write"})
        assert ("authorization" in call.headers, call.headers["x-plan"], call.metadata) == (False, "pro", {"a": 1})
        first, _, last = call.messages
        changed = call.with_messages([first, Message("assistant", "new"), last.with_text("ann@x.org")])
        return changed.with_model("other").with_tools({"read"}).with_fields(temperature=0, metadata=None)

    prompt = dynamic_prompt(lambda call: f"{call.system} For {call.model}.")
    with Gateway(stages=[{"use": "pii"}, change, {"use": prompt, "name": "prompt"}]) as gateway:
        history = [system("Own."), user("one"), assistant("two"), user("three")]
        answer = gateway.ask(
            history, api=api, tools={"read": "", "write": ""}, headers={"X-Plan": "pro"}, metadata={"a": 1}, top_k=5
        )
        (seen,) = gateway.model.seen
        assert [each.text for each in seen.messages] == ["one", "new", *seen.placeholders]
        assert (seen.system, seen.tools, seen.body["temperature"], seen.body["top_k"]) == (
            "Own. For other.",
            {"read"},
            0,
            5,
        )
        assert "metadata" not in seen.body and ("change", "rewrite") in answer.decisions


def test_attachments_stay_with_a_reworded_message_and_completions_have_messages_too(running):
    gateway, client = running(
        before_model(lambda call: call.with_messages(each.with_text(each.text.upper()) for each in call.messages))
    )
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    client.ask([user([image, {"type": "text", "text": "a"}, {"type": "text", "text": "b"}])])
    client.sdk.completions.create(model="m", prompt="c")
    chat, completion = (seen.body for seen in gateway.model.seen)
    assert (chat["messages"], completion["prompt"]) == ([user([image, {"type": "text", "text": "A\nB"}])], "C")


@every_dialect
def test_tool_hooks_rewrite_skip_and_answer(running, stream):
    @before_tool
    def judge(tool):
        return {"a": Skip("Not a."), "b": Result("B's result."), "c": tool.with_args({"path": "/etc"})}.get(tool.name)

    @wrap_tool_call
    async def in_place(tool, proceed):
        tool.args["tenant"] = 7
        return await proceed(tool)

    rules = {"use": "tool_rules", "rules": [{"when": "args.path == '/etc'", "message": "Not /etc."}]}
    gateway, client = running(rules, judge, in_place)
    gateway.model.says(Say(calls=[tool_use(name, path="x") for name in "abc"]), Say(calls=[tool_use("d", path="x")]))
    assert client.ask("Go.", stream).arguments == {"path": "x", "tenant": 7}
    assert [text.rpartition("run. ")[2] for text in results(gateway.model.seen[1])] == [
        "Not a.",
        "B's result.",
        "Not /etc.",
    ]


def test_a_persons_edit_passes_the_hook_again_and_what_it_changes_is_approved_again():
    capped = before_tool(lambda tool: tool.with_args({"amount": min(tool.args["amount"], 100)}))
    with (
        Gateway(stages=[{"use": "approval"}, {"use": capped, "name": "cap"}]) as gateway,
        ThreadPoolExecutor(1) as pool,
    ):
        gateway.model.says(Say(calls=[tool_use("refund", amount=5)]))
        asking = pool.submit(gateway.ask, "Go.")
        gateway.decide(eventually(gateway.approvals)[0]["id"], "edit", arguments={"amount": 900})
        (again,) = eventually(gateway.approvals)
        gateway.decide(again["id"], "approve")
        assert again["arguments"] == json.loads(asking.result().tool_calls[0].arguments) == {"amount": 100}


@every_dialect
@pytest.mark.parametrize("numbered", [False, True], ids=["random ids", "call_0"])
def test_after_tool_fires_once_and_its_text_stays_on_later_turns(running, numbered):
    fired = []

    @after_tool
    async def count(tool, text):
        fired.append((tool.name, tool.args, text))
        return f"{text} #{len(fired)}"

    gateway, client = running({"use": "fallback", "models": ["other"]}, NO_DELETE, count)
    uses = [tool_use("read", page=page) for page in (1, 2, 3)]
    calls = [Say(calls=[use._replace(id="call_0") if numbered else use]) for use in uses]
    gateway.model.says(calls[0], failure(500), Say(calls=[tool_use("delete")]), *calls[1:], "Done.")
    _, history = run_agent(client)
    client.ask(history[:-1])  # A retry.
    assert fired == [("read", {"page": page}, "done") for page in (1, 2, 3)]
    assert [text for text in results(gateway.model.seen[-1]) if "done" in text] == ["done #1", "done #2", "done #3"]


def test_after_tool_knows_the_call_when_the_history_is_at_the_provider(running, stream):
    fired = []
    gateway, client = running(after_tool(lambda tool, text: fired.append((tool.name, tool.args, text))))
    gateway.model.says(Say(calls=[use := tool_use("read", page=1)]), "Done.")
    created = client.sdk.responses.create(model="m", input="Go.", stream=stream)
    first = list(created)[-1].response if stream else created
    output = {"type": "function_call_output", "call_id": use.id, "output": "text"}
    client.sdk.responses.create(model="m", input=[output], previous_response_id=first.id)
    assert fired == [("read", {"page": 1}, "text")]


def test_a_result_that_was_refused_neither_blocks_the_conversation_nor_reaches_the_model():
    with Gateway(stages=[{"use": after_tool(lambda tool, text: End("Withheld.")), "name": "own"}]) as gateway:
        history = [user("Go."), assistant(None, use := tool_use("read")), result(use.id, "poison")]
        history += [gateway.ask(history).message, user("Something else.")]
        assert (gateway.ask(history).text, results(gateway.model.seen[0])) == ("ok", ["Withheld."])


def test_a_function_that_blocks_holds_up_no_other_request():
    gate = threading.Event()
    blocking = before_model(lambda call: None if call.user_text == "quick" or gate.wait(60) else Deny("late"))
    with Gateway(stages=[{"use": blocking, "name": "own"}]) as gateway, ThreadPoolExecutor(1) as pool:
        slow = pool.submit(gateway.ask, "slow")
        assert gateway.ask("quick").text == "ok"
        gate.set()
        assert slow.result().text == "ok"


async def forgets_to_await(call, proceed):
    return proceed(call)


async def returns_nothing(given, proceed):
    await proceed(given)


@pytest.mark.parametrize(
    ("stage", "cause"),
    [
        (wrap_model_call(forgets_to_await), "an 'await' is missing"),
        (wrap_model_call(returns_nothing), "returned NoneType, not a Reply"),
        (wrap_tool_call(returns_nothing), "returned NoneType, not what proceed gave"),
        (before_model(lambda call: False), "returned bool, not Call or End or Deny or None"),
        (before_model(lambda call: Skip("x")), "returned Skip"),
        (before_model(lambda call: End(5)), "give it a str"),
        (before_tool(lambda tool: Result({"a": 1})), "give it a str"),
        (dynamic_prompt(lambda call: None), "returned NoneType, not str"),
        (after_model(buffer=False)(lambda call, message: "too late"), "returned str, not None"),
        (before_model(lambda call: call.state.update(seen={1})), "must be JSON"),
        (before_model(lambda call: call.state.update(big="x" * (2 << 20))), "over 200 keys or 1 MB"),
        (before_model(lambda call: call.with_messages([Message("tool", "x")])), "a new message must be"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_hooks_mistake_fails_closed_and_is_named(stage, cause):
    for on_error, status in (("deny", 503), ("allow", 200)):
        with Gateway(stages=[{"use": stage, "name": "own", "on_error": on_error}]) as gateway:
            gateway.model.says(Say("ok", [tool_use("read")]))
            answer = gateway.ask("Go.")
            assert (answer.status, cause in str(answer.failures), len(gateway.model.seen) <= 1) == (status, True, True)


def test_a_stage_can_ask_a_helper_which_gets_masked_text():
    class Topic(Stage):
        async def wrap_model_call(self, call, proceed):
            topic = await self.ask(call, call.user_text, system="Name the topic.", model="small")
            self.decide(call, "classified")
            return call.answer(topic)

    with Gateway(stages=[Topic, {"use": "pii"}]) as gateway:
        gateway.model.says(lambda seen: f"About {seen.placeholders[0]}")
        answer = gateway.ask("Mail ann@x.org", api="messages", stream=True)
        assert (answer.text, answer.decisions) == ("About ann@x.org", [("Topic", "classified"), ("Topic", "respond")])
        assert (gateway.model.seen[0].system, gateway.model.seen[0].body["model"]) == ("Name the topic.", "small")


def test_a_stage_can_read_a_reply_and_ask_again(running, stream):
    @wrap_model_call
    async def insist(call, proceed):
        reply = await proceed(call)
        return reply if (await reply.message()).text == "good" else await proceed(call.with_model("better"))

    gateway, client = running(insist)
    gateway.model.says("good", "bad", "better")
    assert [client.ask("Go.", stream).content for _ in range(2)] == ["good", "better"]
    assert client.post("Go.", n=2).status_code == 400


def test_a_hook_in_shadow_changes_nothing_not_even_the_state():
    @before_model
    def spoil(call):
        call.state["spoilt"] = True
        return call.with_system("Spoilt.")

    report = wrap_model_call(report_state)
    with Gateway(stages=[{"use": spoil, "mode": "shadow"}, report]) as gateway:
        answers = [gateway.ask("Go.", headers={"x-session-id": "s"}) for _ in range(2)]
        assert [each.text for each in answers] == ["{}ok"] * 2
        assert ("spoil", "rewrite") in answers[0].decisions and "Spoilt" not in gateway.model.seen[0].text


async def report_state(call, proceed):
    return (await proceed(call)).prefixed(json.dumps(call.state))


@pytest.mark.parametrize(
    ("on_error", "status", "later"), [("allow", 200, "boom"), ("deny", 503, "The result was withheld")]
)
def test_a_failure_of_after_tool_is_about_its_one_result(on_error, status, later):
    def scrub(tool, text):
        if text == "boom":
            raise Unavailable("it broke")
        return f"scrubbed {tool.args}"

    with Gateway(stages=[{"use": after_tool(scrub), "on_error": on_error}]) as gateway:
        history, statuses = [user("Go.")], []
        for arguments, text in (("{}", "secret"), ("{}", "boom"), ("{bad", "secret"), ("{}", "secret")):
            history += [assistant(None, use := tool_use("read", arguments)), result(use.id, text)]
            statuses.append(gateway.ask(history).status)
        assert statuses == [200, status, 200, 200]
        expected = ["scrubbed {}", later, "The result was withheld", "scrubbed {}"]
        assert [text.partition(",")[0] for text in results(gateway.model.seen[-1])] == expected


def test_after_tool_keeps_identical_results_apart():
    numbers = iter("123")
    with Gateway(stages=[after_tool(lambda tool, text: next(numbers))]) as gateway:
        for turns in (1, 2, 3):
            gateway.ask([user("Go."), *[assistant(None, ("call_0", "read", "{}")), result("call_0", "same")] * turns])
        assert results(gateway.model.seen[-1]) == ["1", "2", "3"]


@pytest.mark.parametrize("api", DIALECTS)
def test_a_new_first_system_message_joins_the_system_prompt(api):
    with Gateway(
        stages=[before_model(lambda call: call.with_messages([Message("system", "New."), *call.messages]))]
    ) as gateway:
        gateway.ask("Go.", api=api)
        assert (gateway.model.seen[0].system, '"role": "system"' in gateway.model.seen[0].text) == (
            "New.",
            api == "chat",
        )
