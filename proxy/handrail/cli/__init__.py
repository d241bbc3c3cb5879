"""The `handrail` command. Each subcommand is one file, imported only when it runs."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version
from pathlib import Path


class CommandError(Exception):
    pass


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    from handrail.policy.problems import PolicyError

    try:
        import_module(f"handrail.cli.{options.command}").run(options)
    except (PolicyError, CommandError) as error:
        print(error, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "handrail", description="A reverse proxy that enforces guardrails on AI agents.", allow_abbrev=False
    )
    parser.add_argument("--version", action="version", version=f"handrail {version('handrail')}")
    commands = parser.add_subparsers(dest="command", required=True)

    def command(name: str, about: str) -> argparse.ArgumentParser:
        return commands.add_parser(name, help=about, description=about, allow_abbrev=False)

    serve = command("serve", "run the proxy")
    check = command("check", "check a policy file, and print the order of its stages")
    scan = command("scan", "show standard input as a model would get it")
    command("schema", "print the policy file's JSON Schema")

    for each in (serve, scan):
        each.add_argument("--policy", type=Path, metavar="FILE", help="default: mask PII and cap a run's calls")
    serve.add_argument("--upstream", metavar="URL", help="a model server's base URL, to use as the default upstream")
    serve.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    serve.add_argument("--port", type=int, default=8400, help="default: %(default)s")
    serve.add_argument("--workers", type=int, default=1, metavar="N", help="more than one needs a Redis store")
    check.add_argument("policy", type=Path, metavar="FILE")
    scan.add_argument("--jsonl", action="store_true", help='read lines of {"text": ...} and print their spans')
    return parser
