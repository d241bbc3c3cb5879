import re
import sys
from argparse import Namespace

from handrail.cli.admin_api import call, print_json, print_table, send, visible

_WITHIN_A_DAY = re.compile(r":|\d[smhd]|\d{9}")


def run(options: Namespace) -> None:
    query = {name: getattr(options, name) for name in ("by", "since", "until", "team", "key")}
    if any(_WITHIN_A_DAY.search(each or "") for each in (options.since, options.until)):
        print("Spend is summed by UTC day, so the first and the last day count in full.", file=sys.stderr)
    if options.format == "csv":
        table = send(options.url, "GET", "/admin/spend", query={**query, "format": "csv"})
        if sys.stdout.isatty():
            print("\n".join(map(visible, table.text.splitlines())))
        else:
            sys.stdout.buffer.write(table.content)
        return
    reply = call(options.url, "GET", "/admin/spend", query=query, having="data")
    if options.json or options.format == "json":
        print_json(reply)
        return
    rows = [
        [row["name"], row["requests"], row["input_tokens"], row["output_tokens"], f"{row['cost']:.4f}"]
        for row in reply["data"]
    ]
    print_table([options.by.title(), "Requests", "Input tokens", "Output tokens", "Cost"], rows)
