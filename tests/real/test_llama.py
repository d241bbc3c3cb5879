import openai
import pytest

from handrail.testing.scripted import PLACEHOLDER
from tests.real.conftest import ModelServer
from tests.support.agents import run_mail_agent

ADDRESS = "ann.lee@example.org"
# A 360M model copies a placeholder reliably only when it is told this plainly.
TASK = f"Call send_email with to={ADDRESS}"
STAGES = [{"use": "model_call_limit", "per_run": 3}, {"use": "pii", "apply_to": ["input", "output"]}]
SEND_EMAIL = {
    "type": "function",
    "function": {"name": "send_email", "parameters": {"type": "object", "properties": {"to": {"type": "string"}}}},
}


@pytest.fixture
def gateway(spawn, write_policy, llama):
    # With a fixed secret the placeholder is the same on every run, and so is what the model does with it.
    return spawn("--policy", write_policy(*STAGES, main={"url": llama.url}, secret="fixed"))


def test_an_agent_is_masked_and_its_runaway_loop_ends(gateway, llama, framework, stream):
    addresses, last_message = run_mail_agent(framework, gateway, TASK, stream)
    print(f"\nmodel got {set(PLACEHOLDER.findall(llama.received.decode()))}; tool got {addresses}; {last_message}")
    assert ADDRESS.encode() not in llama.received
    assert addresses[0] == ADDRESS
    assert (llama.calls, "limit reached" in last_message) == (3, True)


def test_every_sdk_works_on_a_server_that_speaks_only_chat(spawn, write_policy, llama, framework, stream):
    gateway = spawn("--policy", write_policy(*STAGES, main={"url": llama.url, "speaks": ["chat"]}, secret="fixed"))
    addresses, _ = run_mail_agent(framework, gateway, TASK, stream)
    assert (addresses[0], ADDRESS.encode() in llama.received) == (ADDRESS, False)
    assert llama.received.count(b"POST /v1/chat/completions") == llama.calls > 1


def test_a_real_server_accepts_hidden_turns(spawn, write_policy, llama, framework, stream):
    rules = {"use": "tool_rules", "rules": [{"tools": ["send_email"], "message": "Mail is closed today."}]}
    gateway = spawn("--policy", write_policy(*STAGES, rules, main={"url": llama.url}, secret="fixed"))
    addresses, last_message = run_mail_agent(framework, gateway, TASK, stream)
    print(f"\n{llama.calls} model calls; {last_message!r}")
    assert (addresses, b"Mail is closed today." in llama.received) == ([], True)
    assert gateway.metric("upstream_attempts_total", outcome="ok") == llama.calls > 1
    assert ADDRESS.encode() not in llama.received


def test_the_sdk_gets_real_values_in_text_and_in_arguments(gateway, llama, stream):
    text = gateway.ask(f"My email is {ADDRESS}. What is my email? Answer in one short sentence.", stream, temperature=0)
    call = gateway.ask(TASK, stream, temperature=0, tools=[SEND_EMAIL], max_tokens=80)
    print(f"\n{text.content!r} {call.calls}")
    assert ADDRESS in text.content
    assert call.arguments["to"] == ADDRESS
    assert (llama.calls, ADDRESS.encode() in llama.received) == (2, False)


def test_context_overflow_reaches_the_client_in_the_servers_words(gateway, stream):
    with pytest.raises(openai.BadRequestError, match="exceeds the available context size"):
        gateway.ask("word " * 6000, stream)
    assert gateway.metric("upstream_attempts_total", outcome="context_overflow") == 1


def test_killing_the_first_upstream_moves_traffic_to_the_second(spawn, write_policy, llama, tmp_path, closing, stream):
    first = closing(ModelServer(tmp_path / "log"))
    second = {"upstreams": {"second": {"url": llama.url}}, "models": {"spare": {"upstream": "second"}}}
    stages = [{"use": "fallback", "models": ["spare"]}, *STAGES]
    gateway = spawn("--policy", write_policy(*stages, main={"url": first.direct_url}, secret="fixed", **second))
    before = gateway.post("Say hello.", stream=stream, max_tokens=8)
    first.close()
    after = gateway.post("Say hello.", stream=stream, max_tokens=8)
    assert [(each.status_code, each.headers["x-handrail-upstream"]) for each in (before, after)] == [
        (200, "main"),
        (200, "second"),
    ]
    assert run_mail_agent("langchain", gateway, TASK, stream)[0][0] == ADDRESS
    assert ADDRESS.encode() not in llama.received
