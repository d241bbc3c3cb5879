"""Holds the manual's tables, links and commands to the code. `test_guides.py` follows its guides."""

import re
import shlex
import subprocess
from importlib.util import find_spec
from pkgutil import resolve_name

import pytest
import yaml

from docs import generate
from handrail import cli
from handrail.stages import STAGES
from handrail.store.memory import CAPACITIES
from tests.support.guides import BLOCK, PAGES, ROOT, blocks_in
from tests.test_public_surface import LISTED  # That file holds these lines to the code.

# For each row of the table of caps, in order, where the code has its numbers.
CAPS = [
    "dialects.base:MAX_ITEMS",
    "",  # The depth of JSON, which is the parser's own and is tried below.
    "upstream.client:MAX_REPLY_BYTES dialects.sse:MAX_FRAME_BYTES",
    "api.filters.holdback:MAX_HELD",
    "api.filters.endings:MAX_BUFFERED_BYTES",
    "store.base:MAX_SESSION_VALUES stages.privacy.placeholders:_MAX_STORED_LENGTH",
    "sessions.notes:MAX_NOTES sessions.notes:MAX_BYTES",
    "sessions.state:MAX_KEYS sessions.state:MAX_BYTES",
    "stages.history.summaries:_MAX_CALLS",
    "stages.history.recall:_MAX_PASSAGES stages.history.recall:_MAX_PER_MESSAGE",
    "upstream.webhooks:_MAX_LOOKUP_BYTES upstream.webhooks:_MAX_ANSWER_BYTES",
    "engine.shadow:GRACE",
    "models.worker:MAX_CHARACTERS models.worker:MAX_WAITING",
    "stages.toolsets.mcp_client:MAX_TOOLS",
    "stages.toolsets.file_queries:MAX_PATTERN stages.toolsets.file_queries:MAX_LINE"
    " stages.toolsets.folder:MAX_ENTRIES stages.toolsets.folder:MAX_DEPTH",
    "stages.screening.tool_judge:_MAX_ARGUMENTS stages.toolsets.tool_search:_MAX_QUERY",
    "stages.toolsets.shell:_MAX_COMMAND",
    "store.base:MAX_FIELDS",
    "api.approving:_MAX_ARGUMENTS",
    "records.queue:MAX_WAITING",
    "telemetry.record:_LONGEST_NAME",
    "server.admin.bodies:_MAX_BODY",
    "server.resent:_CACHE_BYTES",
    "stages.privacy.part_masking:_CACHE_BYTES",
    "store.local.maintenance:LEAST_SHARE",
    "link session values notes item",  # In the memory store's capacities.
    "quota shared",
    "policy.files:MAX_TEXT_BYTES stages.privacy.own_files:MAX_VALUE_LENGTH policy.document:MAX_BYTES",
    "policy.document:MAX_BYTES policy.document:_MAX_DEPTH",
]


def rows(page, *headings):
    """The cells of the first table under each heading."""
    for heading in headings:
        section = PAGES[f"docs/reference/{page}.md"].partition(f"\n## {heading}\n")[2]
        table = re.search(r"(?m)(?:^\|.*\n)+", section)[0]
        yield from ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:])


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def listed(kind):
    return {line.partition(" ")[2] for line in LISTED if line.startswith(f"{kind} ")}


def test_the_generated_tables_are_current():
    stale = [page for page, text in PAGES.items() if generate.current(text) != text]
    assert stale == [], "run: python docs/generate.py"


def test_every_stage_is_in_the_index_and_every_option_in_a_table():
    assert sorted(quoted(row[0])[0] for row in rows("stages", "All stages")) == sorted(STAGES)
    manual = "".join(PAGES.values())
    options = [(name, row) for name in generate.MODELS for row in generate.option_rows(name)]
    assert [(name, row[0]) for name, row in options if not row[2] or " | ".join(row) not in manual] == []


def test_the_routes_are_those_of_the_code():
    shown = set()
    for cell, *_ in rows("http", "Routes", "Admin API"):
        method = None  # A path with none takes the one before it.
        for route in quoted(cell):
            method, path = route.split() if " " in route else (method, route)
            shown |= {f"{method} {path}"} if method else set()
    assert shown == listed("route") | {"GET /v1/models/{id}"}  # That one has no route of its own in the server.


def test_the_errors_are_those_of_the_code():
    shown = set()
    for status, codes, _ in rows("http", "Errors"):
        shown |= {(status, "STAGE" if code in ("use", *STAGES) else code) for code in quoted(codes)}
    assert shown == {(line.split()[0], line.split()[2]) for line in listed("error")}


def test_the_metrics_are_those_of_the_code():
    shown = {f"{quoted(name)[0]}({', '.join(quoted(labels))})" for name, labels, _ in rows("monitoring", "Metrics")}
    assert shown == {re.sub(r" \w+\(", "(", line) for line in listed("metric")}


def test_the_caps_are_those_of_the_code(serve):
    gateway, units = serve(), {"": 1, "KB": 2**10, "MB": 2**20, "million": 10**6}
    for (what, cell, _), names in zip(rows("limits", "Caps"), CAPS, strict=True):
        numbers = re.findall(r"(\d[\d,]*) ?(KB|MB|million|)", re.sub(r"\(.*?\)", "", cell))
        shown = [int(number.replace(",", "")) * units[unit] for number, unit in numbers]
        if names:
            assert shown == [CAPACITIES.get(name) or resolve_name(f"handrail.{name}") for name in names.split()], what
            continue
        for depth, status in ((shown[0], 200), (shown[0] + 2, 400)):
            body = '{"model": "m", "prompt": "Hi.", "x": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
            assert gateway.http.post("/v1/completions", content=body).status_code == status


def anchors(text):
    headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", text))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", PAGES[page]))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield ((ROOT / page).parent / file).resolve() if file else ROOT / page, anchor


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    for target, anchor in links(page):
        assert target.exists() and (not anchor or anchor in anchors(target.read_text())), f"{target}#{anchor}"


def test_the_index_has_every_page():
    linked = {target for page in ("docs/README.md", "docs/reference/stages.md") for target, _ in links(page)}
    assert {page for page in PAGES if ROOT / page not in linked} == {"README.md", "docs/README.md"}


def test_the_pages_that_other_files_name_exist():
    places = ["Makefile", "docker-compose.yml", "proxy", "deploy", "policies", "benchmarks"]
    found = subprocess.check_output(["grep", "-rIohE", r"\bdocs/[a-z/-]+\.(md|svg)", *places], cwd=ROOT, text=True)
    assert [name for name in found.split() if not (ROOT / name).exists()] == []


def test_every_command_exists_and_takes_its_arguments():
    scripts = [block for text in PAGES.values() for block in blocks_in(text, "sh", "bash")]
    subprocess.run(["bash", "-n"], input="\n".join(scripts), text=True, check=True)
    commands = re.findall(r"(?m)(?:^|&& |\$\(|=\S* )handrail ((?:'[^']*'|[^\n#&|<>()'\\])+)", "\n".join(scripts))
    assert len(commands) > 30
    parser = cli._parser()
    for command in commands:
        parser.parse_args(shlex.split(command.removesuffix(" 2")))
    code = "\n".join([*scripts, *(span for text in PAGES.values() for span in quoted(BLOCK.sub("", text)))])
    targets = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    assert set(re.findall(r"(?m)^make ([a-z-]+)", code)) - set(targets) == set()
    assert [name for name in re.findall(r"python3? -m ([\w.]+)", code) if not find_spec(name)] == []


def test_the_presidio_example_does_what_it_says(serve, upstream, tmp_path):
    (registry,) = blocks_in(PAGES["docs/reference/stages/pii.md"], "yml")
    (tmp_path / "recognizers.yaml").write_text(registry)
    gateway = serve({"use": "pii", "recognizers": "recognizers.yaml"})
    for text in ("order 481516", "badge 481516"):
        gateway.post(text)
    assert [len(seen.placeholders) for seen in upstream.seen] == [0, 1]


def test_the_litellm_pair_has_the_same_models():
    theirs, ours = map(yaml.safe_load, blocks_in(PAGES["docs/guides/litellm.md"], "yml", "yaml"))
    models = {each["model_name"]: each["litellm_params"]["model"] for each in theirs["model_list"]}
    assert models == {name: f"{each['upstream']}/{each['model']}" for name, each in ours["models"].items()}
