from argparse import Namespace
from pathlib import Path

from handrail.cli import EXAMPLES, CommandError

_TARGET = Path("policy.yaml")


def run(options: Namespace) -> None:
    examples = {path.stem: path for path in sorted(EXAMPLES.glob("*.yaml"))}
    name = options.name.lower().removesuffix(".yaml")
    if name not in examples:
        raise CommandError(f"There is no example '{options.name}'. Choose from: {', '.join(examples)}.")
    content = examples[name].read_bytes()
    try:
        with _TARGET.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise CommandError(f"{_TARGET} already exists, and was left as it is.") from None
    except OSError as error:
        raise CommandError(f"{_TARGET} cannot be written: {error.strerror}.") from None
    print(f"""Wrote the example '{name}' as {_TARGET}. Next:

  handrail run --policy {_TARGET} -- COMMAND    # guards one command, such as claude or codex
  handrail serve --policy {_TARGET}             # guards any client
  handrail schema > schema.json                   # lets an editor complete and check the file""")
