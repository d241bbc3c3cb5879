import json

from tests.support.agents import run_mail_agent
from tests.support.replies import Say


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
