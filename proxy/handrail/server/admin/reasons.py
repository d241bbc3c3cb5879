"""What each decision means, for a stage that gave no words that the history may keep."""

from handrail.jsonio import Json

_UNQUOTED = "Its own words may quote a message, so they were not kept."
_MEANINGS = {
    "deny": f"It refused the request. {_UNQUOTED}",
    "end": f"It ended the run. {_UNQUOTED}",
    "skip": f"It withheld a tool call, and told the model. {_UNQUOTED}",
    "remove": "It removed a tool that the provider would have run.",
    "error": "The stage failed. The log has more, under this request's id.",
    "ask": "It asked a person about a tool call.",
    "approve": "A person approved the call.",
    "edit": "A person changed the call, and approved that.",
    "reject": "A person rejected the call.",
    "timeout": "Nobody decided in time, so the call was rejected.",
    "withdrawn": "The agent left before anyone decided.",
    "notify_failed": "The notice of an approval could not be delivered.",
    "respond": "The answer was given in the place of the model or the tool.",
    "pseudonymize": "It replaced personal or secret values with placeholders.",
    "redact": "It removed text that the policy does not allow.",
    "mask": "It starred out personal or secret values.",
    "hash": "It replaced personal or secret values with hashes.",
    "restore": "It put real values back into the reply.",
    "unknown_placeholder": "The reply had a placeholder that stands for nothing.",
    "unrestored_link": "It kept a value out of a link to a host that the user had not named.",
    "drop_media": "It removed images, audio or files.",
    "drop_thinking": "Claude's earlier thinking was left out, as what came before it had changed.",
    "hit": "The reply came from the cache.",
    "miss": "The cache had no reply to this request.",
    "summarize": "It replaced older messages with a summary.",
    "trim": "It left out older messages.",
    "recall": "It brought back older messages that fit the question.",
    "clear": "It cleared old tool results.",
    "select": "It left out the tools that the task did not need.",
    "hide": "It hid tools until the model searches for them.",
    "repair": "It mended tool calls or results in the history.",
    "refused": "A model refused to answer, so another was asked.",
    "resume": "The provider paused the model's turn, and was asked to go on.",
    "prompt": "It changed the system prompt.",
    "mark": "It marked the prompt for the provider's cache.",
    "key": "It gave the request a key for the provider's cache.",
    "rewrite": "It changed a tool call's arguments.",
    "retry": "The call failed or did not fit, and was tried again.",
    "emulate": "A model made up the tool's result.",
    "run": "Handrail ran the tool itself.",
    "offer": "It would have offered its tools.",
    "server_down": "One of its MCP servers did not answer.",
    "helper_failed": "Its helper model failed, so it went on without it.",
}
_ABOUT_ENTITIES = ("pseudonymize", "mask", "hash")


def with_reason(decision: dict[str, Json], request: dict[str, Json]) -> dict[str, Json]:
    action = decision["action"]
    sentences = [decision.get("reason") or _MEANINGS.get(action, f"It decided '{action}'.")]
    if action in _ABOUT_ENTITIES and request["entities"]:
        sentences.append(f"Found: {', '.join(f'{name} ({count})' for name, count in request['entities'].items())}.")
    if when := decision.get("when"):
        sentences.append(f"Its condition: {' '.join(when.split())}")
    if decision["mode"] == "shadow":
        sentences.insert(0, "In shadow, so nothing was changed:")
    plain = {name: value for name, value in decision.items() if name != "when"}
    return {"tools": [], **plain, "reason": " ".join(sentences)}
