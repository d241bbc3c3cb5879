import random

import httpx2
import pytest

from handrail.testing import Gateway, assistant, result, user
from handrail.testing.conversations import tools_in
from tests.support.context import cuts_among

TURNS = 200
CONTEXT = 4096
TASK = "Look up every page of the ledger, one after another."
QUERY = {"type": "string", "maxLength": 24}  # Unbounded, a small model can write on until its tokens run out.
LOOKUP = {"name": "lookup", "parameters": {"type": "object", "properties": {"query": QUERY}, "required": ["query"]}}
TOOLS = [{"type": "function", "function": LOOKUP}]
TRIGGER = {"tokens": 1800}
SUMMARIZE = {"use": "summarize", "model": "summarizer", "trigger": TRIGGER, "keep_messages": 6, "timeout": "10m"}
TRIM = {"use": "trim", "keep_messages": 12}
OTHERS = {
    "none": [],
    "context_edit": [{"use": "context_edit", "trigger": TRIGGER}],
    "trim": [TRIM],
    "trim with recall": [{**TRIM, "recall": {"model": "e"}}],
}
TOPICS = [
    "rivers",
    "chess",
    "baking",
    "volcanoes",
    "jazz",
    "tennis",
    "orchids",
    "glaciers",
    "opera",
    "cycling",
    "pottery",
    "owls",
    "sailing",
    "tea",
]
# Each question shares next to no words with its fact.
FACTS = {
    "I am allergic to peanuts.": "Which foods must I avoid?",
    "My daughter is called Mirabel.": "What's the name of my child?",
    "I drive a green Volvo.": "Which car do I own?",
    "We fly to Lisbon on the ninth of May.": "When does our trip to Portugal begin?",
    "I work as a dentist.": "What is my profession?",
}


def page(number):
    rows = random.Random(number)
    entries = (f"{rows.choice(TOPICS)} supplies cost {rows.randrange(900)} euros" for _ in range(8))
    return f"Page {number} of the ledger says: {', '.join(entries)}. Reply with a tool call."


def tokens_in(llama, body):
    """As the model would count them, also where they would not fit."""
    root = llama.direct_url.removesuffix("/v1")
    prompt = httpx2.post(f"{root}/apply-template", json=body, trust_env=False).json()["prompt"]
    return len(httpx2.post(f"{root}/tokenize", json={"content": prompt}, trust_env=False).json()["tokens"])


@pytest.mark.timeout(3600)
def test_a_200_turn_agent_outgrows_the_context_and_finishes(spawn, write_policy, llama):
    models = {"summarizer": {"set": {"max_tokens": 120, "temperature": 0}}}
    gateway = spawn("--policy", write_policy(SUMMARIZE, {"use": "pii"}, main={"url": llama.url}, models=models))
    history, requests, sizes = [user(TASK)], [], []
    for turn in range(TURNS):
        requests.append(list(history))
        options = {
            "tools": TOOLS,
            "tool_choice": "required",
            "temperature": 0,
            "max_tokens": 100,
            "parallel_tool_calls": False,
            "timeout": 600,
        }
        reply = gateway.sdk.chat.completions.create(model="m", messages=history, **options)
        said = reply.choices[0].message
        if call := next(iter(said.tool_calls or ()), None):
            use = call.id, call.function.name, call.function.arguments
            history += [assistant(None, use), result(call.id, page(turn))]
        else:  # So small a model sometimes rambles instead.
            history += [assistant(said.content[:80]), user(page(turn))]
        sizes.append(reply.usage.prompt_tokens)
    assert gateway.ask([*history, user("Stop, and say that you are done.")], True, max_tokens=200).content
    summaries = gateway.metric("helper_calls_total", outcome="ok")
    assert (gateway.decided("summarize", "helper_failed"), max(sizes) < CONTEXT, summaries < TURNS / 8) == (
        0,
        True,
        True,
    )

    print(f"\nsummarize: {sum(sizes)} tokens, at most {max(sizes)}; {summaries:.0f} summaries read", end=" ")
    print(f"{gateway.metric('tokens_total', model='summarizer', type='input'):.0f} more;", end=" ")
    print(f"{gateway.metric('cached_tokens_total', model='m', type='read'):.0f} came from the server's cache")
    for name, stages in OTHERS.items():  # The same requests again, to a scripted model, as most would not fit.
        with Gateway(stages=stages) as replay:
            for messages in requests:
                replay.post(messages, False, "chat", None, None, None, {"tools": TOOLS})
            sizes = [tokens_in(llama, seen.body) for seen in replay.model.seen]
            print(f"{name}: {sum(sizes)} tokens, at most {max(sizes)}; {cuts_among(replay.model.seen)} cuts")
        assert max(sizes) > 5 * CONTEXT if name == "none" else max(sizes) < tokens_in(llama, {"messages": requests[-1]})


def test_recall_brings_back_planted_facts(serve, upstream, embedder):
    turns = [(f"Tell me something about {topic}.", f"There is a lot to say about {topic}.") for topic in TOPICS * 3]
    for number, fact in enumerate(FACTS):
        turns.insert(3 + 6 * number, (fact, "I will remember that."))
    history = [message for asked, said in turns for message in (user(asked), assistant(said))]
    minilm = {"upstreams": {"minilm": {"url": embedder.url}}, "models": {"e": {"upstream": "minilm"}}}
    gateway = serve({"use": "trim", "keep_messages": 4, "recall": {"model": "e", "top_k": 1}}, **minilm)
    for question in FACTS.values():
        gateway.ask([*history, user(question)])
    assert [[fact for fact in FACTS if fact in seen.text] for seen in upstream.seen] == [[fact] for fact in FACTS]
    assert [embedder.received.count(fact.encode()) for fact in FACTS] == [1] * len(FACTS)


@pytest.mark.parametrize("task", ["What is the weather in Paris?", "Translate 'good morning' into French."])
def test_a_real_model_picks_tools(serve, upstream, llama, task):
    verbs = ("get_weather", "send_email", "translate", "read_file", "run_sql", "book_flight", "play_music", "set_alarm")
    tools = tools_in("chat", {verb: f"Use this to {verb.replace('_', ' ')}." for verb in verbs})
    small = {"upstreams": {"llama": {"url": llama.url}}}
    small["models"] = {"small": {"upstream": "llama", "set": {"max_tokens": 40, "temperature": 0}}}
    gateway = serve({"use": "tool_selector", "model": "small", "max_tools": 2, "timeout": "2m"}, **small)
    gateway.ask(task, tools=tools)
    (seen,) = upstream.seen
    sizes = [tokens_in(llama, {"messages": [user(str(each))]}) for each in (tools, seen.body.get("tools"))]
    print(f"\n{task} -> {seen.tools}; the tools' JSON went from {sizes[0]} to {sizes[1]} tokens")
    # A model this small often names none, and then all must stay.
    assert len(seen.tools) == len(verbs) if gateway.decided("tool_selector", "helper_failed") else len(seen.tools) <= 2
    assert gateway.metric("upstream_attempts_total", upstream="llama", outcome="ok") == 1
