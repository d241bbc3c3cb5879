import os
import threading
from functools import partial

import pytest

from handrail.policy.loading import Source
from handrail.policy.problems import PolicyError
from handrail.stages.toolsets import folder as folders
from handrail.stages.toolsets.file_queries import FileQuery
from tests.support.executors import run
from tests.support.tools import calling

STAGE = {"use": "file_search", "folder": "files"}
FILES = {  # The oldest first.
    "a.md": "alpha\r\nbeta\r\nalphabet\r\n",
    "docs/b.txt": "beta\n",
    "docs/deep/c.md": "Write to ann@example.org\n",
    "docs/.env": "alpha=hidden\n",
    "image.bin": "alpha\0",
}


@pytest.fixture(autouse=True)
def files(tmp_path):
    for number, (name, text) in enumerate(FILES.items()):
        (path := tmp_path / "files" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        os.utime(path, (number, number))
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/b.txt").write_text("outside\n")
    return tmp_path / "files"


@pytest.fixture
def start(serve, upstream):
    def start(*others, **options):
        gateway = serve({**STAGE, **options}, *others)
        return partial(run, gateway, upstream, "glob_search"), partial(run, gateway, upstream, "grep_search")

    return start


def test_what_is_read_is_masked_like_any_result(serve, upstream, dialect, stream):
    upstream.says(calling("grep_search", pattern="Write", output_mode="content"), lambda seen: seen.last)
    answer = serve(STAGE, {"use": "pii"}).ask("Who?", stream)
    assert answer.content == "/docs/deep/c.md:1:Write to ann@example.org"
    assert "ann@" not in upstream.seen[1].text


def test_globs(start):
    glob, _ = start()
    assert glob(pattern="**/*.md") == "/docs/deep/c.md\n/a.md"
    assert glob(pattern="*.md") == glob(pattern="[!b-z].m?") == "/a.md"
    assert glob(pattern="**/*.{txt,m{d,x}}", path="/docs/") == "/docs/deep/c.md\n/docs/b.txt"
    assert glob(pattern="docs/*") == "/docs/b.txt"
    assert glob(pattern="a+md") == "Nothing matches."


def test_the_three_forms_of_a_text_search(start):
    _, grep = start()
    assert grep(pattern="^beta$") == "/a.md\n/docs/b.txt"
    assert grep(pattern="alpha", output_mode="content") == "/a.md:1:alpha\n/a.md:3:alphabet"
    assert grep(pattern="(?i)BET", output_mode="count") == "/a.md:2\n/docs/b.txt:1"
    assert grep(pattern="beta", include="*.txt") == grep(pattern="beta", path="docs/b.txt") == "/docs/b.txt"


def test_excluded_files_cannot_be_reached_by_their_path_either(start):
    _, grep = start()
    assert "no such path" in grep(pattern=".", path="docs/.env")
    _, grep = start(exclude=["docs/deep", "*.txt"])
    assert grep(pattern=".") == "/a.md\n/docs/.env"
    assert "no such path" in grep(pattern=".", path="docs/deep/c.md")


def test_an_exclusion_holds_in_any_letter_case(start, files):
    (files / "SERVER.KEY").write_text("beta\n")
    assert start(exclude=["*.key", "Docs"])[1](pattern="beta") == "/a.md"


def test_files_as_windows_saves_them(start, files):
    (files / "latin.csv").write_bytes("Grüße\r\n".encode("latin-1"))
    for charset in ("utf-8-sig", "utf-16", "gbk"):
        (files / f"{charset}.csv").write_bytes("标题\r\nnext\r\n".encode(charset))
    assert start()[1](pattern="^标题$", output_mode="content") == (
        "/gbk.csv:1:标题\n/utf-16.csv:1:标题\n/utf-8-sig.csv:1:标题\n"
        "Not searched: all but ASCII in files that are not in UTF-8 (1)."
    )


def test_odd_names(start, files):
    for name in ("[id].tsx", "i.tsx", "two\nlines.tsx"):
        (files / name).write_text("odd\n")
    glob, grep = start()
    assert glob(pattern=r"\[id\].tsx") == "/[id].tsx"
    assert grep(pattern="odd") == "/[id].tsx\n/i.tsx\n/two?lines.tsx"


def test_no_path_or_link_leads_outside(start, files):
    outside = files.parent / "outside"
    (files / "door").symlink_to(outside)
    (files / "window.txt").symlink_to(outside / "b.txt")
    os.mkfifo(files / "pipe.txt")
    glob, grep = start()
    assert grep(pattern="outside") == glob(pattern="../outside/*") == glob(pattern="door/*") == "Nothing matches."
    assert glob(pattern="**/*.txt") == "/docs/b.txt"
    for path in ("door", "door/b.txt", "window.txt", "pipe.txt", str(outside), "a.md/x", "a\0b"):
        assert "no such path" in grep(pattern=".", path=path)
    assert "cannot have '..'" in grep(pattern=".", path="docs/../../outside")


@pytest.mark.parametrize("swapped", ["docs", "docs/b.txt", "a pipe"])
def test_a_link_that_is_put_in_place_during_a_search_is_not_followed(start, files, monkeypatch, swapped):
    path, listed = files / swapped.replace("a pipe", "docs/b.txt"), folders.Walk._listed
    is_last_walk = iter([False, True])

    def listed_then_swapped(walk, *arguments):
        entries = listed(walk, *arguments)
        if any(files.joinpath(*names) == path for names, _ in entries) and next(is_last_walk):
            path.rename(files.parent / "moved")
            target = files.parent / swapped.replace("docs", "outside")
            os.mkfifo(path) if swapped == "a pipe" else path.symlink_to(target)
        return entries

    monkeypatch.setattr(folders.Walk, "_listed", listed_then_swapped)
    said = start()[1](pattern="outside")
    assert said.startswith("Nothing matches. Not searched:") and "cannot be read" in said


def test_what_is_too_large_is_left_out_and_the_model_is_told(start, files):
    (files / "large.txt").write_text("beta\n" * 30_000)
    (files / "wide.txt").write_text("beta" * 20_000)
    said = start(max_file_size="100KB")[1](pattern="beta", include="*.txt")
    assert said == (
        "/docs/b.txt\nNot searched: files of over 102400 bytes (1). Not searched: lines of over 65536 bytes (1)."
    )
    said = start(max_output="1KB")[1](pattern="beta", path="large.txt", output_mode="content")
    assert "Truncated" in said and len(said) < 1200


def test_a_walk_is_bounded(start, files, monkeypatch):
    files.joinpath(*"d" * 70).mkdir(parents=True)
    glob, _ = start()
    assert "lie too deep (1)" in glob(pattern="**")
    monkeypatch.setattr(folders, "MAX_ENTRIES", 3)
    assert "stopped after 3 files" in glob(pattern="**")


def test_bad_arguments_are_explained(start):
    glob, grep = start()
    for said, cause in [
        (grep(pattern="a" * 1001), "1 to 1000 characters"),
        (glob(), "'pattern' must be a text"),
        (grep(pattern="(?=a)"), "'pattern' is not a valid pattern"),
        (grep(pattern="[a-z]{1000}" * 20), "repeats too much"),
        (grep(pattern="a", include="{a"), "'include' is not a valid pattern: a { is not closed"),
        (grep(pattern="a", output_mode="all"), "'output_mode' must be one of"),
        (grep(pattern="a", path=["docs"]), "'path' must be a text"),
    ]:
        assert cause in said


def test_patterns_that_would_backtrack_for_ever_finish(start, files):
    (files / ("a" * 200)).write_text("a" * 50_000)
    glob, grep = start()
    assert grep(pattern="(a+)+b", path="a" * 200) == glob(pattern="*a" * 40 + "{a,b}" * 40 + "c") == "Nothing matches."


def test_a_search_that_times_out_is_stopped(start, monkeypatch):
    text, stopped = FileQuery.text, threading.Event()

    def after_the_timeout(query, args):
        query.stop.wait(60)
        with pytest.raises(folders.SearchError, match="stopped"):
            text(query, args)
        stopped.set()

    monkeypatch.setattr(FileQuery, "text", after_the_timeout)
    assert "took over 0.5 s" in start(timeout="500ms")[1](pattern="a")
    assert stopped.wait(60)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"folder": "."}, "holds the policy"), ({"folder": "none"}, "not a folder"), ({"exclude": ["{"]}, "not closed")],
)
def test_a_bad_policy_does_not_load(write_policy, options, cause):
    with pytest.raises(PolicyError, match=cause):
        Source(write_policy({**STAGE, **options})).load()
