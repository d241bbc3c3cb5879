import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product
from pathlib import Path

from handrail.cli import CommandError
from handrail.errors import Unavailable
from handrail.policy.problems import PolicyError, described
from handrail.spelling import with_hint
from handrail.testing import Answer, Gateway, cases
from handrail.testing.case_run import CaseRun


def run(options: Namespace) -> None:
    logging.getLogger("handrail").addHandler(logging.NullHandler())  # A failure's trace says more than the log.
    files = list(dict.fromkeys(file for path in options.paths for file in _test_files(path)))
    counts = Counter(outcome for file in files for outcome in _run_file(file))
    summary = ", ".join(f"{counts[each]} {each}" for each in ("passed", "failed", "skipped") if counts[each])
    if counts["failed"]:
        raise CommandError(summary)
    print(summary)


def _test_files(path: Path) -> list[Path]:
    if not path.exists():
        raise CommandError(f"{path}: no such file or folder.")
    found = sorted(each for each in path.rglob("*") if cases.is_test_file(each)) if path.is_dir() else [path]
    if not found:
        raise CommandError(f"{path}: no tests found. A test file's name ends in .test.yaml.")
    return found


def _run_file(path: Path) -> Iterator[str]:
    try:
        tests = cases.load(path)
    except PolicyError as error:
        _report("FAIL", str(path), str(error).splitlines())
        yield "failed"
        return
    policy = tests.policy_beside(path)
    try:
        for case in tests.cases:
            faults = _run_case(policy, tests, case)
            _report("FAIL" if faults else "ok", f"{path}: {case.name}", faults)
            yield "failed" if faults else "passed"
    except PolicyError as error:
        skipped = all(problem.not_installed for problem in error.problems)
        _report("skip" if skipped else "FAIL", f"{path}: its policy, {policy}", str(error).splitlines())
        yield from ["skipped" if skipped else "failed"] * len(tests.cases)


def _run_case(policy: Path, tests: cases.TestFile, case: cases.Case) -> list[str]:
    """Runs a case in each API, whole and streamed. Returns what went wrong in the first form that failed."""
    for api, stream in product(case.apis, (False, True)):
        with Gateway(policy, env=tests.env) as gateway:
            case_run, names = CaseRun(gateway, case, api, stream=stream), gateway.stage_names
        unknown = (name for name in case.expect.decisions if name not in (*names, "max_hidden_turns"))
        faults = [with_hint(f"decisions: the policy has no stage '{name}'", name, names) for name in unknown]
        if faults := faults or case_run.faults:
            return [f"{api}, {'streamed' if stream else 'whole'}:", *faults, *_trace(names, case_run.answer)]
    return []


def _trace(names: Sequence[str], answer: Answer) -> Iterator[str]:
    yield "Decisions:" if names else "The policy has no stages."
    for name in dict.fromkeys([*names, *(name for name, _ in answer.decisions)]):
        actions = ", ".join(action for stage, action in answer.decisions if stage == name)
        errors = (error for stage, error in answer.failures if stage == name)
        causes = "".join(f" ({error if isinstance(error, Unavailable) else described(error)})" for error in errors)
        yield f"  {name}: {actions or 'none'}{causes}"


def _report(outcome: str, subject: str, lines: Sequence[str]) -> None:
    print(f"{outcome:5}{subject}", *(f"       {line}" for line in lines), sep="\n", flush=True)
