"""One LangChain agent, which is run with a scenario's middleware or without."""

import ast
import ssl
from functools import cache, partial

import anthropic
import langchain.agents.middleware
import langchain_anthropic.middleware
import langchain_openai.middleware
import openai
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.decisions import NoulCriteria
from langchain_core.messages import AIMessage, SystemMessage, ToolMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langchain_openai.decisions import OpenAIClassifier, OpenAIDecisions
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.langchain_parity.scenario import HELPER

PACKAGES = (langchain_anthropic.middleware, langchain_openai.middleware, langchain.agents.middleware)
EXPORTS = {name: getattr(package, name) for package in PACKAGES for name in package.__all__}
_MODELS = {"mini": HELPER, "nano": "gpt-4.1-nano", "gpt41": "gpt-4.1"}
# LangChain's ways to say what Handrail says with a 403.
_REFUSALS = ("PIIDetectionError", "ModelRefusalError", "OpenAIModerationError", "LimitExceededError")


@cache
def _http():
    return openai.DefaultHttpxClient(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), trust_env=False)


def _connection(url):
    return {"base_url": url, "api_key": "k", "max_retries": 0, "http_client": _http()}


def _model(url, stream, name, api="chat"):
    if api == "messages":
        root = url.removesuffix("/v1")
        return ChatAnthropic(model=name, base_url=root, api_key="k", max_retries=0, max_tokens=100, streaming=stream)
    options = {"streaming": stream, "stream_usage": True, "use_responses_api": api == "responses"}
    return ChatOpenAI(model=name, **_connection(url), **options)


def middleware_of(scenario, url, stream):
    """Runs a scenario's Python, in which the names that the guide explains are defined."""
    makers = {name: partial(_model, url, stream, model) for name, model in _MODELS.items()}
    makers |= {
        "classifier": lambda: OpenAIClassifier(model=HELPER, **_connection(url)),
        "decisions": lambda: OpenAIDecisions(model=HELPER, **_connection(url)),
        "client": lambda: openai.OpenAI(**_connection(url)),
        "embeddings": lambda: OpenAIEmbeddings(
            model="text-embedding-3-small", check_embedding_ctx_length=False, **_connection(url)
        ),
    }
    tree = ast.parse(scenario.python)
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    names = {**EXPORTS, "openai": openai, "NoulCriteria": NoulCriteria}
    names |= {"AIMessage": AIMessage, "ToolMessage": ToolMessage}
    names |= {name: make() for name, make in makers.items() if name in used}
    is_expression = isinstance(tree.body[-1], ast.Expr)
    exec(f"middleware = [{scenario.python}]" if is_expression else scenario.python, names)
    return names["middleware"]


def run_agent(scenario, run, url, stream, middleware=(), *, has_served_tools=True):
    named = [*scenario.tools, *(scenario.served if has_served_tools else ())]
    agent = create_agent(
        _model(url, stream, "claude-haiku-4-5" if scenario.api == "messages" else "gpt-4o", scenario.api),
        [tool(run.tools.get(each)) if isinstance(each, str) else each for each in named],
        system_prompt=scenario.system and SystemMessage(scenario.system),
        middleware=middleware,
        checkpointer=InMemorySaver() if len(scenario.turns) > 1 or scenario.decisions else None,
    )
    config, decisions = {"configurable": {"thread_id": "1"}, "recursion_limit": 60}, iter(scenario.decisions)
    for turn in scenario.turns:
        messages = turn if isinstance(turn, list) else [{"role": "user", "content": turn}]
        try:
            state = agent.invoke({"messages": messages}, config)
            while waiting := state.get("__interrupt__"):
                state = agent.invoke(Command(resume=_reviewed(waiting[0].value, decisions, run)), config)
        except Exception as error:
            run.ended.append((_kind_of(error), ""))
        else:
            run.ended.append(("said", state["messages"][-1].text))


def _reviewed(question, decisions, run):
    requests = question.get("action_requests", [question])
    run.asked += ((each["name"], each["args"]) for each in requests)
    answers = [next(decisions) for _ in requests]
    return {"decisions": answers} if "action_requests" in question else answers[0]


def _kind_of(error):
    if type(error).__name__.endswith(_REFUSALS) or "policy_violation" in str(getattr(error, "body", "")):
        return "refused"
    if isinstance(error, openai.APIStatusError | anthropic.APIStatusError):
        return f"error {error.status_code}"
    return type(error).__name__
