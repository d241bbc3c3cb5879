"""Runs each scenario both ways against one script: with the middleware in the process, and bare through Handrail."""

import json
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial

import pytest
import yaml

from handrail.stages.toolsets.mcp_server import ServerAddress
from handrail.testing import Script
from handrail.testing.stand_ins import StandIns
from tests.langchain_parity.scenario import HELPERS
from tests.langchain_parity.scenarios import SCENARIOS
from tests.langchain_parity.tools import Tools
from tests.langchain_parity.traces import Reader, Run, Trace

ADMIN = {"authorization": "Bearer admin"}
SETTINGS = {"admin_key": "admin", "store": "memory", "database": "memory"}
pytestmark = pytest.mark.filterwarnings("ignore:.* is in beta")


@pytest.fixture(params=SCENARIOS, ids=lambda scenario: scenario.name)
def scenario(request, tmp_path, monkeypatch):
    for name, text in request.param.files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(text[3:]) if text.startswith("-> ") else (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    # That middleware acts only on OpenAI's own host, and the scripted model is on loopback.
    monkeypatch.setattr("langchain_openai.middleware.prompt_caching._supports_prompt_cache_key", lambda _: True)
    return request.param


@pytest.fixture
def new_run(scenario, upstream):
    """Starts the script again, for one more run."""

    def new_run():
        run, agents, helpers = Run(Tools()), Script(), Script()
        agents.says(*scenario.replies)
        helpers.says(*scenario.helper or ["No helper was expected."])
        upstream.says(lambda seen: (helpers if seen.body["model"] in HELPERS else agents).reply_to(seen))
        upstream.seen = run.seen
        return run

    return new_run


@pytest.fixture
def in_process(scenario, upstream, stream, new_run):
    from tests.langchain_parity.agent import middleware_of, run_agent  # LangChain takes seconds to import.

    def in_process(*, is_bare=False):
        middleware = [] if is_bare else middleware_of(scenario, upstream.url, stream)
        run_agent(scenario, run := new_run(), upstream.url, stream, middleware)
        return run

    return in_process


@pytest.fixture
def through_handrail(scenario, upstream, stream, new_run, serve, monkeypatch):
    from tests.langchain_parity.agent import run_agent

    def through_handrail():
        run = new_run()
        served = {f"shop__{name}": partial(_by_keywords, run.tools.get(name)) for name in scenario.served}
        monkeypatch.setattr(ServerAddress, "open", lambda address: StandIns(served)._opened(address))
        gateway = serve(*yaml.safe_load(scenario.yaml), **SETTINGS, **_upstreams(scenario, upstream.url))
        with ThreadPoolExecutor(1) as background:
            agent = background.submit(run_agent, scenario, run, f"{gateway.url}/v1", stream, has_served_tools=False)
            decisions = iter(scenario.decisions)
            try:
                while scenario.decisions and wait([agent], timeout=0.01).not_done:
                    _review(gateway, decisions, run)
            except BaseException:
                gateway.close()  # Or the agent would go on waiting for a decision.
                raise
            agent.result()
        return run

    return through_handrail


def _by_keywords(function, arguments):
    return function(**arguments)


def _upstreams(scenario, url):
    """The policy's upstreams. An agent on Claude has its backup at another provider."""
    if scenario.api != "messages":
        return {}
    other = {"upstreams": {"other": {"url": url, "speaks": ["chat"]}}, "models": {"gpt-4.1": {"upstream": "other"}}}
    return {"main": {"api": "anthropic"}, **other}


def _review(gateway, decisions, run):
    for waiting in gateway.http.get("/admin/approvals", headers=ADMIN).json()["data"]:
        run.asked.append((waiting["tool"], waiting["arguments"]))
        decision = dict(next(decisions, {"type": "reject"}))
        if edit := decision.pop("edited_action", None):
            decision |= {"arguments": edit["args"]} | (
                {"tool": edit["name"]} if edit["name"] != waiting["tool"] else {}
            )
        body = {"decision": decision.pop("type"), **decision}
        gateway.http.post(f"/admin/approvals/{waiting['id']}", json=body, headers=ADMIN).raise_for_status()


def test_both_ways(scenario, stream, in_process, through_handrail):
    runs = [in_process(), through_handrail()]
    reader = Reader(scenario, runs)
    theirs, ours = map(reader.trace, runs)
    for run in runs:
        assert all(bool(seen.body.get("stream")) == stream for seen in run.seen if seen.body["model"] not in HELPERS)

    differs = scenario.differs
    if differs and differs.is_only_streamed and not stream:
        differs = None
    for aspect in Trace._fields:
        one, other = getattr(theirs, aspect), getattr(ours, aspect)
        is_meant_to_differ = bool(differs) and aspect in differs.aspects.split()
        assert (one != other) == is_meant_to_differ, _report(aspect, one, other)
    if differs:
        assert (differs.probe(theirs), differs.probe(ours)) == (differs.langchain, differs.handrail)
    elif not stream:  # Agreeing proves nothing if an agent with neither would do the same.
        assert (reader.trace(in_process(is_bare=True)) == theirs) == scenario.is_idle


def _report(aspect, theirs, ours):
    first = next((pair for pair in zip(theirs, ours, strict=False) if pair[0] != pair[1]), (theirs, ours))
    one, other = (json.dumps(each).replace(" fox", "") for each in first)
    return f"{aspect}\nLangChain: {one}\nHandrail:  {other}"
