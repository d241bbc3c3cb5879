import sys
from argparse import Namespace

from handrail.cli.admin_api import call, print_json, print_table, segment, visible


def run(options: Namespace) -> None:
    if options.step == "create":
        models = [each.strip() for given in options.models or () for each in given.split(",")]
        wanted = {"name": options.name, "team": options.team, "models": models or None, "expires": options.expires}
        reply = call(options.url, "POST", "/admin/keys", wanted, having="key")
    elif options.step == "revoke":
        reply = call(options.url, "DELETE", f"/admin/keys/{segment(options.name)}", having="status")
    else:
        reply = call(options.url, "GET", "/admin/keys", having="data")
    if options.json:
        print_json(reply)
    elif options.step == "create":  # The key stands alone on standard output, for a script to take.
        print(f"Made the key '{reply['name']}'. It is not shown again.", file=sys.stderr)
        if reply["status"] == "expired":
            print(f"It will not work, as it expired at {reply['expires']}.", file=sys.stderr)
        print(visible(reply["key"]))
    elif options.step == "revoke":
        print(f"Revoked '{visible(options.name)}'.")
    else:
        rows = [
            [key["name"], key["team"], ",".join(key["models"] or ()), key["status"], key["expires"], key["source"]]
            for key in reply["data"]
        ]
        print_table(["Name", "Team", "Models", "Status", "Expires", "From"], rows)
