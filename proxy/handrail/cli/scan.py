import codecs
import json
import secrets
import sys
from argparse import Namespace

from handrail import jsonio
from handrail.cli import CommandError, standard_input
from handrail.dialects.parts import mapping
from handrail.errors import Unavailable
from handrail.policy import preview
from handrail.policy.loading import DEFAULT_POLICY, Policy, Source
from handrail.sessions.keyring import Keyring


def run(options: Namespace) -> None:
    try:
        (_print_spans if options.jsonl else _print_masked)(Source(options.policy or DEFAULT_POLICY).load())
    except Unavailable as error:
        raise CommandError(f"The scan failed: {error}.") from None


def _print_masked(policy: Policy) -> None:
    text = standard_input()
    masked, enforced, denied = preview.masked(policy, Keyring(policy.options.secret or [secrets.token_hex(32)]), text)
    if not enforced:
        print("The policy enforces no pii stage on input, so the text is unchanged.", file=sys.stderr)
    if denied:
        print(f"As a new message this would be refused, for: {', '.join(denied)}.", file=sys.stderr)
    sys.stdout.buffer.write(jsonio.utf8(masked))


def _print_spans(policy: Policy) -> None:
    for number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        try:
            text = mapping(jsonio.loads(line.removeprefix(codecs.BOM_UTF8))).get("text")
        except ValueError as error:
            raise CommandError(f"Line {number} is not JSON in UTF-8: {error}.") from None
        if not isinstance(text, str):
            raise CommandError(f'Line {number} must be an object with a string under "text".')
        print(json.dumps({"spans": preview.spans(policy, text)}), flush=True)
