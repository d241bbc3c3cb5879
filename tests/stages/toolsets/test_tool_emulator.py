import pytest

from handrail.testing import Gateway, Say, failure, tool_use
from handrail.testing.conversations import tools_in
from tests.support.clients import every_dialect
from tests.support.context import HELPER
from tests.support.gateway import eventually
from tests.support.tools import results, run_agent

EMULATE = {"use": "tool_emulator", "tools": ["send_*", "shell", "web_search"], "model": HELPER}


@every_dialect
def test_a_model_invents_the_result_and_the_call_is_never_released(serve, upstream, dialect, stream):
    calls = [tool_use("send_email", to="Ann"), tool_use("read")]
    upstream.says(Say(calls=calls), '{"sent": true}', "Done.")
    gateway = serve(EMULATE, admin_key="k")
    ran, _ = run_agent(
        gateway, "Write to Ann.", stream, tools=tools_in(dialect, {"send_email": "Sends mail.", "read": ""})
    )
    _, asked, last = upstream.seen
    assert (ran, results(last), asked.body["model"]) == (["read"], ['{"sent": true}', "done"], HELPER)
    assert all(each in asked.last for each in ("Sends mail.", '"Ann"', "Write to Ann."))
    (decision,) = eventually(lambda: gateway.http.get("/admin/decisions").json()["data"])
    assert (decision["action"], decision["tools"]) == ("emulate", ["send_email"])
    assert gateway.metric("tool_calls_total", stage="tool_emulator", tool="send_email", outcome="ok") == 1


@pytest.mark.parametrize("emulator_first", [True, False])
@pytest.mark.parametrize(("invented", "said"), [("a.txt", "a.txt"), (failure(500), "could not be emulated")])
def test_a_tool_of_ours_does_not_run_even_if_the_helper_fails(emulator_first, invented, said):
    stages = [{**EMULATE, "on_error": "allow"}, {"use": "shell"}, {"use": "tool_retry"}]
    with Gateway(stages=stages if emulator_first else stages[::-1]) as gateway:
        ran = []
        gateway.tools["shell"] = ran.append
        gateway.model.says(Say(calls=[tool_use("shell", command="ls")]), invented, lambda seen: seen.last)
        assert (said in gateway.ask("Go.").text, ran) == (True, [])


def test_rules_come_first_the_helper_gets_masked_text_and_its_result_is_capped():
    rules = {"use": "tool_rules", "rules": [{"tools": ["send_fax"]}]}
    with Gateway(stages=[{**EMULATE, "max_output": 200}, rules, {"use": "pii"}]) as gateway:
        calls = lambda seen: Say(calls=[tool_use("send_fax"), tool_use("send_email", to=seen.placeholders[0])])  # noqa: E731
        gateway.model.says(calls, "word " * 1000, "Done.")
        gateway.ask("Mail ann@x.org")
        refused, invented = results(gateway.model.seen[2])
        assert ("does not allow" in refused, len(invented) < 300, "Truncated" in invented) == (True, True, True)
        assert not any("@" in seen.text for seen in gateway.model.seen)


def test_a_tool_that_the_provider_would_run_is_removed(serve, upstream):
    serve(EMULATE).sdk.responses.create(model="m", input="Go.", tools=[{"type": "web_search"}])
    assert "tools" not in upstream.seen[0].body


def test_a_name_that_the_model_made_up_is_no_label(serve, upstream):
    upstream.says(Say(calls=[tool_use("send_to_ann_lee")]), "ok")
    gateway = serve(EMULATE)
    gateway.ask("Go.")
    assert [sample.labels["tool"] for sample in gateway.samples("tool_calls_total")] == ["other"]
