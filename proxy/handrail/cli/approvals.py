import re
from argparse import Namespace

from handrail.cli import CommandError, standard_input
from handrail.cli.admin_api import call, print_json, visible
from handrail.jsonio import Json

_CONTEXT = {
    "key": "Key",
    "user": "User",
    "model": "Model",
    "session": "Session",
    "reason": "Why",
    "passage": "It read",
    "user_text": "User said",
    "assistant_text": "Model said",
    "arguments_text": "Arguments",
}
_GONE = "The agent has gone. The decision holds only if it sends the request again."
_DONE = {"approve": "Approved", "edit": "Approved with edits:", "reject": "Rejected", "respond": "Answered"}


def run(options: Namespace) -> None:
    if options.decision:
        reply = call(options.url, "POST", f"/admin/approvals/{_checked(options.id)}", _decision(options), having="id")
    else:
        reply = call(options.url, "GET", "/admin/approvals", having="now")
    if options.json:
        print_json(reply)
    elif options.decision:
        print(f"{_DONE[options.decision]} {options.id}.{f' {_GONE}' if reply.get('agent_gone') else ''}")
    else:
        listing = "\n\n".join(_describe(approval, reply["now"]) for approval in reply["data"])
        print(listing or "No call waits for approval.")


def _checked(approval_id: str) -> str:
    if not re.fullmatch("[0-9a-f]+", approval_id):
        raise CommandError(f"'{visible(approval_id)}' is not an approval's id. `handrail approvals` lists them.")
    return approval_id


def _decision(options: Namespace) -> Json:
    given = {field: getattr(options, field, None) for field in ("arguments", "message")}
    tool = {"tool": options.tool} if "tool" in options else {}
    return {"decision": options.decision, **tool} | {
        field: _text(value) for field, value in given.items() if value is not None
    }


def _text(argument: str) -> str:
    return standard_input() if argument == "-" else argument


def _describe(approval: Json, now: float) -> str:
    minutes, seconds = divmod(max(0, round(approval["expires_at"] - now)), 60)
    heading = f"{approval['id']}  {approval['tool']}  {minutes}:{seconds:02} left"
    heading += "  (the agent has gone)" if approval.get("agent_gone") else ""
    context = [f"  {label:<11}{_marked(approval, field)}" for field, label in _CONTEXT.items() if approval.get(field)]
    return "\n".join(map(visible, [heading, *context]))


def _marked(approval: Json, field: str) -> str:
    """A field's text, which says so if it is only the end of a longer one."""
    left_out = approval.get(f"{field}_length", 0) - len(approval[field])
    return f"[{left_out:,} earlier characters] {approval[field]}" if left_out > 0 else str(approval[field])
