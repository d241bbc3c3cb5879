from argparse import Namespace
from urllib.parse import quote

from handrail.cli.admin_api import call, print_json


def run(options: Namespace) -> None:
    reply = call(options.url, "DELETE", f"/admin/users/{quote(options.user, safe='')}", having="erased")
    if options.json:
        print_json(reply)
    else:
        print("Erased {requests} requests, and the stored values of {sessions} sessions.".format(**reply["erased"]))
