import codecs
import json
import secrets
import sys
from argparse import Namespace

from handrail import jsonio
from handrail.cli import CommandError
from handrail.detect.reading import apply_edits, edits_for
from handrail.dialects.view import mapping
from handrail.pipeline.callers import Callers
from handrail.pipeline.keyring import Keyring
from handrail.pipeline.vault import Owner
from handrail.policy.loading import DEFAULT_POLICY, Source
from handrail.stages.pii import Pii


def run(options: Namespace) -> None:
    policy = Source(options.policy or DEFAULT_POLICY).load()
    stages = [stage for stage in policy.stages if isinstance(stage, Pii) and stage.apply_to != ["output"]]
    if options.jsonl:
        _print_spans(stages)
    else:
        owner = Owner(Keyring(policy.options.secret or [secrets.token_hex(32)]), Callers([]).identify({}).scope)
        _print_masked([stage for stage in stages if stage.mode == "enforce"], owner)


def _print_masked(stages: list[Pii], owner: Owner) -> None:
    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise CommandError(f"Standard input is not UTF-8 (byte {error.start}).") from None
    if not stages:
        print("The policy enforces no pii stage on input, so the text is unchanged.", file=sys.stderr)
    for stage in stages:
        hits = stage.masker.hits(text)
        if denied := sorted({hit.entity for hit in hits if stage.action_for(hit.entity) == "deny"}):
            print(f"As a new message this would be refused, for: {', '.join(denied)}.", file=sys.stderr)
        text = apply_edits(text, edits_for([(hit, stage.stand_in(owner.value(hit))) for hit in hits]))
    sys.stdout.buffer.write(jsonio.utf8(text))


def _print_spans(stages: list[Pii]) -> None:
    for number, line in enumerate(sys.stdin.buffer, 1):
        if not line.strip():
            continue
        try:
            text = mapping(jsonio.loads(line.removeprefix(codecs.BOM_UTF8))).get("text")
        except ValueError as error:
            raise CommandError(f"Line {number} is not JSON in UTF-8: {error}.") from None
        if not isinstance(text, str):
            raise CommandError(f'Line {number} must be an object with a string under "text".')
        found = sorted({hit[:3] for stage in stages for hit in stage.masker.hits(text)})
        spans = [{"start": start, "end": end, "type": entity} for start, end, entity in found]
        print(json.dumps({"spans": spans}), flush=True)
