"""The `handrail` command. Each subcommand is one file, imported only when it runs."""

import argparse
import gc
import os
import sys
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from importlib.metadata import version
from io import TextIOWrapper
from pathlib import Path
from typing import Any, cast

_LOCAL_URL = "http://127.0.0.1:8400"
REQUEST_FILTERS = {
    **dict.fromkeys(("key", "team", "user", "session", "model"), "only this one's"),
    "stage": "only those on which it acted",
    "action": "such as deny or skip",
    "status": "such as 403 or 5xx",
    "since": "a date, a month, a time, or how long ago, as in 2h",
    "until": "likewise; a date or a month counts to its end",
    "limit": "default: 50",
    "after": "the last request of the page before",
}
EXAMPLES = Path(__file__).parent.with_name("examples")


class CommandError(Exception):
    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def standard_input() -> str:
    try:
        return sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CommandError(f"Standard input is not UTF-8 (byte {error.start}).") from None


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    gc.set_threshold(100_000)  # Imports make many objects and no garbage.
    cast(TextIOWrapper, sys.stdout).reconfigure(errors="backslashreplace")  # A terminal may lack a policy's letters.
    from handrail.policy.problems import PolicyError

    try:
        import_module(f"handrail.cli.{options.command}").run(options)
        sys.stdout.flush()
    except (PolicyError, CommandError) as error:
        print(error, file=sys.stderr)
        return error.status if isinstance(error, CommandError) else 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # As after `| head`. Python flushes once more at exit, so that must lead nowhere.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "handrail", description="A reverse proxy that enforces guardrails on AI agents.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"handrail {version('handrail')}")
    command = partial(_add_command, parser.add_subparsers(dest="command", required=True))

    serve = command("serve", "run the proxy")
    run = command("run", "run a command, such as a coding agent, behind a proxy of its own")
    init = command("init", "write an example policy as policy.yaml")
    check = command("check", "check a policy file, and print the order of its stages")
    scan = command("scan", "show standard input as a model would get it")
    test = command("test", "run policies' test files, offline")
    replay = command("replay", "run recorded traffic through a policy, offline, and show what would change")
    command("schema", "print the policy file's JSON Schema")
    models = command("models", "manage the detection models that run in Handrail")
    steps = models.add_subparsers(required=True, dest="step")
    install = _add_command(steps, "install", "download the models that a policy names")
    _add_approvals(command("approvals", "list the tool calls that wait for a person, or decide one"))
    _add_keys(command("keys", "make, list and revoke clients' keys"))
    _add_reports(command)

    for each in (serve, scan):
        each.add_argument("--policy", type=Path, metavar="FILE", help="default: mask PII and cap a run's calls")
    serve.add_argument("--upstream", metavar="URL", help="a model server's base URL, to use as the default upstream")
    run.usage = "%(prog)s [--policy FILE] [--upstream URL] -- COMMAND ..."
    run.add_argument("--policy", type=Path, metavar="FILE", help="default: the packaged coding-agent policy")
    run.add_argument("--upstream", metavar="URL", help="default: the policy's, or else the command's own provider")
    run.add_argument("words", nargs=argparse.REMAINDER, metavar="COMMAND", help="such as claude, codex or opencode")
    init.add_argument("name", nargs="?", default="coding-agent", metavar="NAME", help="default: %(default)s")
    serve.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    serve.add_argument("--port", type=int, default=8400, help="default: %(default)s")
    serve.add_argument("--workers", type=int, default=1, metavar="N", help="default: %(default)s")
    for each in (check, install):
        each.add_argument("policy", type=Path, metavar="FILE")
    replay.add_argument("logs", type=Path, nargs="+", metavar="LOG", help="an audit log that has traffic")
    replay.add_argument("--policy", type=Path, required=True, metavar="FILE", help="the candidate")
    replay.add_argument("--json", action="store_true", help="print a JSON line for each request that is reported")
    test.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="a test file, or a folder of *.test.yaml")
    scan.add_argument("--jsonl", action="store_true", help='read lines of {"text": ...} and print their spans')
    return parser


def _add_command(group: Any, name: str, about: str, **options: Any) -> argparse.ArgumentParser:
    parser = group.add_parser(name, help=about, description=about, allow_abbrev=False, **options)
    return cast(argparse.ArgumentParser, parser)


def _add_approvals(approvals: argparse.ArgumentParser) -> None:
    decisions = approvals.add_subparsers(dest="decision")

    def decision(name: str, about: str) -> argparse.ArgumentParser:
        # Without defaults of its own, so that options given before the decision hold.
        parser = _add_command(decisions, name, about, argument_default=argparse.SUPPRESS)
        parser.add_argument("id", metavar="ID")
        return parser

    approve = decision("approve", "let the call run")
    edit = decision("edit", "let the call run with other arguments")
    reject = decision("reject", "refuse the call, and tell the model")
    respond = decision("respond", "answer in the tool's place")
    edit.add_argument("arguments", metavar="JSON", help="all of the new arguments; - reads standard input")
    edit.add_argument("--tool", metavar="NAME", help="another of the request's tools, to call instead")
    for each in (approve, edit):
        each.add_argument("--message", metavar="TEXT", help="words for the model, which it gets with the result")
    reject.add_argument("message", metavar="MESSAGE", nargs="?", help="the reason; - reads standard input")
    respond.add_argument("message", metavar="MESSAGE", help="the call's result; - reads standard input")
    _add_connection(approvals, approve, edit, reject, respond)


def _add_keys(keys: argparse.ArgumentParser) -> None:
    step = partial(_add_command, keys.add_subparsers(dest="step", required=True), argument_default=argparse.SUPPRESS)
    create, revoke = step("create", "make a key, and print it once"), step("revoke", "stop a key, on every replica")
    for each in (create, revoke):
        each.add_argument("name", metavar="NAME")
    create.add_argument("--team", default=None)
    create.add_argument(
        "--models", nargs="+", action="extend", default=None, metavar="GLOB", help="default: its team's"
    )
    create.add_argument("--expires", default=None, metavar="DATE", help="its last day in UTC, or a time")
    _add_connection(keys, create, revoke, step("list", "list the keys, without their values"))


def _add_reports(command: Callable[[str, str], argparse.ArgumentParser]) -> None:
    requests = command("requests", "search past requests, or say what each stage did with one, and why")
    requests.add_argument("id", nargs="?", metavar="ID")
    for name, about in REQUEST_FILTERS.items():
        requests.add_argument(f"--{name}", help=about)
    spend = command("spend", "report requests, tokens and cost")
    spend.add_argument("--by", choices=("team", "key", "user", "model", "day"), default="team")
    for name in ("since", "until", "team", "key"):
        spend.add_argument(f"--{name}", help=REQUEST_FILTERS[name])
    spend.add_argument("--format", choices=("table", "csv", "json"), default="table")
    erase = command("erase", "erase a user's requests and stored values")
    erase.add_argument("user", metavar="USER", help="as clients send it in `user`")
    for each in (requests, spend, erase):
        _add_connection(each)


def _add_connection(parser: argparse.ArgumentParser, *steps: argparse.ArgumentParser) -> None:
    parser.epilog = "The admin key is read from $HANDRAIL_ADMIN_KEY."
    for each in (parser, *steps):
        each.add_argument("--url", help=f"default: $HANDRAIL_URL, or {_LOCAL_URL}")
        each.add_argument("--json", action="store_true", help="print the admin API's reply")
    parser.set_defaults(url=os.environ.get("HANDRAIL_URL") or _LOCAL_URL)
