import sys
from argparse import Namespace

from handrail.cli import REQUEST_FILTERS
from handrail.cli.admin_api import call, print_json, print_table, segment, visible
from handrail.jsonio import Json

_FACTS = ("time", "status", "error", "route", "model", "key", "team", "user", "session", "duration_ms", "cost")


def run(options: Namespace) -> None:
    if options.id:
        reply = call(options.url, "GET", f"/admin/requests/{segment(options.id)}", having="decisions")
    else:
        query = {name: getattr(options, name) for name in REQUEST_FILTERS}
        reply = call(options.url, "GET", "/admin/requests", query=query, having="next")
    (print_json if options.json else _print_one if options.id else _print_page)(reply)


def _print_page(page: Json) -> None:
    rows = [
        [
            *(each["request_id"], each["time"][:19].replace("T", " "), each["status"], each["key"], each["model"]),
            ", ".join(map(_outcome, each["decisions"])) or each["error"],
        ]
        for each in page["data"]
    ]
    print_table(["Request", "Time (UTC)", "Status", "Key", "Model", "What happened"], rows)
    if page["next"]:
        print(f"For more, add: --after {page['next']}", file=sys.stderr)


def _print_one(request: Json) -> None:
    lines = [request["request_id"], *(f"  {name:<13}{request[name]}" for name in _FACTS if request.get(name))]
    lines += (f"  upstream     {each['upstream']}: {each['outcome']}" for each in request["attempts"])
    lines += (f"{_outcome(each)}. {each['reason']}" for each in request["decisions"])
    print("\n".join(map(visible, lines)))


def _outcome(decision: Json) -> str:
    return f"{decision['stage']}: {decision['action']}" + (" (shadow)" if decision["mode"] == "shadow" else "")
