"""Holds the scenarios and the guide to all that LangChain exports."""

import ast
import inspect

import pytest

from tests.langchain_parity.guide import DIFFERENCES, PAGE, PAIRS, REASONS
from tests.langchain_parity.scenarios import SCENARIOS

# Exported classes that configure nothing: what hooks are given, states, errors, and tracing in LangSmith.
NO_OPTIONS = ("State", "Error", "Request", "Response", "Runtime", "PIIMatch", "ModelRoute", "TracePolicy")


@pytest.fixture(scope="module")
def exports():
    from tests.langchain_parity.agent import EXPORTS

    return EXPORTS


@pytest.fixture(scope="module")
def options(exports):
    """Each middleware, and each class that configures one, with its options in order."""

    def options_of(kind):
        if issubclass(kind, dict):
            return list(kind.__annotations__)
        is_plain = kind.__init__ is object.__init__
        return [] if is_plain else list(inspect.signature(kind.__init__).parameters)[1:]

    classes = {name: each for name, each in exports.items() if inspect.isclass(each)}
    base = exports["AgentMiddleware"]
    return {
        name: options_of(each)
        for name, each in classes.items()
        if issubclass(each, base) or not name.endswith(NO_OPTIONS)
    }


def named_in(scenarios, options):
    """Each `name` and each `Class.option` that these scenarios use."""
    for node in (node for scenario in scenarios for node in ast.walk(ast.parse(scenario.python))):
        if isinstance(node, ast.Name):
            yield node.id
        if isinstance(node, ast.Call) and (name := getattr(node.func, "id", "")) in options:
            given = [*options[name][: len(node.args)], *(each.arg for each in node.keywords)]
            yield from (f"{name}.{option}" for option in given)


def test_every_middleware_has_a_scenario_that_agrees_or_a_reason(exports, options):
    base = exports["AgentMiddleware"]
    middleware = {name for name in options if issubclass(exports[name], base)}
    hooks = {name for name in exports if name.startswith(("before_", "after_", "wrap_", "dynamic_"))}
    agreeing = set(named_in([each for each in SCENARIOS if not (each.differs or each.is_idle)], options))
    assert (middleware | hooks) - agreeing - set(REASONS) == set()
    assert agreeing & set(REASONS) & middleware == set()
    counts = f"{len(middleware & agreeing)} of the {len(middleware)} middleware classes"
    assert counts in " ".join(PAGE.split())


def test_every_option_has_a_scenario_or_a_reason(options):
    wanted = {f"{name}.{option}" for name in options.keys() - set(REASONS) for option in options[name]}
    assert sorted(wanted - set(named_in(SCENARIOS, options)) - set(REASONS)) == []


def test_no_reason_is_about_something_that_is_gone(options):
    known = {*options, *(f"{name}.{option}" for name in options for option in options[name])}
    assert set(REASONS) - known == set()


def test_each_pair_and_each_difference_in_the_guide_is_run():
    assert set(PAIRS.values()) <= {(each.python, each.yaml) for each in SCENARIOS}
    assert len(PAIRS) == PAGE.count("```yml")
    assert set(DIFFERENCES) == {each.differs.name for each in SCENARIOS if each.differs}
