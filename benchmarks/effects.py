"""How long a call takes to read and to judge by all four packs: python -m benchmarks.effects"""

import json
import statistics
import time
from functools import partial

from handrail.effects.matching import PACKS, Matcher
from handrail.effects.reading import effects_of, load_parsers
from handrail.effects.tools import ToolTable

SCRIPT = 'const r = await tools.exec_command({cmd: "git status --short"});\ntext(r.output);'
CALLS = {
    "one command": ("Bash", {"command": "git status --short"}),
    "a list and a pipe": ("Bash", {"command": "cd src && grep -rn 'TODO' . 2>/dev/null | head -20"}),
    "a refusal": ("Bash", {"command": 'rm -rf "${HOME}/"'}),
    "a file tool": ("Read", {"file_path": "/home/dev/app/src/main.py"}),
    "a Codex script": ("exec", {"input": SCRIPT}),
    "a loop": ("Bash", {"command": 'for f in *.py; do wc -l "$f"; done'}),
    "a 30 KB here-document": (
        "Bash",
        {"command": "cat > a.py <<'E'\n" + "print('a line of the file.')\n" * 1000 + "E"},
    ),
}


def judge(name: str, arguments: str, tools: ToolTable, matcher: Matcher) -> list[str | None]:
    return [matcher.match(effect, may=True) for effect in effects_of(name, arguments, tools, "/home/dev/app").all]


def main() -> None:
    tools, matcher = ToolTable(), Matcher(pack=PACKS)
    load_parsers()
    for title, (name, arguments) in CALLS.items():
        call, times = partial(judge, name, json.dumps(arguments), tools, matcher), []
        for _ in range(1000):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
        print(f"{title:24}{statistics.median(times) * 1000:.3f} ms")


if __name__ == "__main__":
    main()
