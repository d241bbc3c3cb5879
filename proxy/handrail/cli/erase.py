from argparse import Namespace

from handrail.cli.admin_api import call, print_json, segment


def run(options: Namespace) -> None:
    reply = call(options.url, "DELETE", f"/admin/users/{segment(options.user)}", having="erased")
    if options.json:
        print_json(reply)
    else:
        print("Erased {requests} requests, and the stored values of {sessions} sessions.".format(**reply["erased"]))
