"""An audit log with every event, and with all that a request can hear on its tape."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir

from handrail.testing import Say, failure, tool_use
from tests.formats.world import serving
from tests.support.gateway import eventually


def record(folder):
    (folder / "log.jsonl").unlink(missing_ok=True)
    # The log has the policy's path as it was given.
    with chdir(folder), serving("policy.yaml") as (gateway, _), ThreadPoolExecutor(1) as background:

        def ask(text, *replies, **options):
            gateway.model.says(*replies)
            return gateway.ask(text, **options)

        for api, stream in (("chat", False), ("responses", True), ("messages", True)):
            ask("Write to ann@example.org.", lambda seen: f"已发送: {seen.placeholders[0]}", api=api, stream=stream)
        ask("What is new?", failure(500), "Project Falcon is.", stream=True)
        ask("Tidy up.", Say(calls=[tool_use("delete")]), Say(calls=[tool_use("archive")]))
        ask("Write a poem.", '{"flagged": true}', user="judged")
        gateway.webhook.says({"action": "end", "message": "Not today."})
        ask("Hello.", user="hooked")
        ask("Hello.", key="unknown")

        gateway.tools["wiki__search"] = "Ask bo@example.org."
        ask("Who knows?", Say(calls=[tool_use("search")]), "Somebody does.")
        asked = background.submit(ask, "Refund it.", Say(calls=[tool_use("refund", amount=70)]))
        gateway.decide(eventually(gateway.approvals)[0]["id"], "edit", arguments={"amount": 40})
        asked.result()
