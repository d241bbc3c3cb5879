import json

from handrail.testing import Say
from tests.support.agents import FRAMEWORKS, run_mail_agent
from tests.support.tools import NO_DELETE, calling, results


def test_an_unchanged_agent_is_masked_and_stopped(serve, upstream, framework, stream):
    def call(seen):
        # Some servers give every call the same id. The Agents SDK would run such a call only once.
        id = f"call_{len(upstream.seen) if framework == 'agents_sdk' else 0}"
        # LangChain respells arguments when it sends them back.
        return Say(calls=[(id, "send_email", json.dumps({"to": seen.placeholders[0]}, indent=1))])

    upstream.says(call)
    gateway = serve({"use": "model_call_limit", "per_run": 3}, {"use": "pii"})
    addresses, last_message = run_mail_agent(framework, gateway, "Mail ann@x.org", stream)
    assert (addresses, "limit reached" in last_message) == (["ann@x.org"] * 3, True)
    assert [("ann@x.org" in seen.text) for seen in upstream.seen] == [False] * 3


def test_an_agent_recovers_from_a_refused_call(serve, upstream, framework, stream):
    ran = []

    def delete(path: str) -> str:
        """Delete a file."""
        return ran.append("delete") or "Deleted."

    def archive(path: str) -> str:
        """Archive a file."""
        return ran.append("archive") or "Archived."

    upstream.says(calling("delete", path="a"), calling("archive", path="a"), lambda seen: " ".join(results(seen)))
    said = FRAMEWORKS[framework](serve(NO_DELETE), "Clean up.", [delete, archive], stream)
    assert (ran, said) == (["archive"], "The call was not run. The policy does not allow the tool 'delete'. Archived.")


def test_an_agent_gets_out_of_a_loop(serve, upstream, framework, stream):
    upstream.says(lambda seen: "Giving up." if "Loop detected" in seen.last else calling("send_email", to="a")(seen))
    assert run_mail_agent(framework, serve({"use": "loop_guard"}), "Mail it.", stream) == (["a"] * 3, "Giving up.")
