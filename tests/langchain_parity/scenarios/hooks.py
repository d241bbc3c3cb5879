"""A user's own middleware, and the same as a user's own stages."""

from tests.langchain_parity.scenario import Scenario, call, calls

DECORATED = """
@before_agent(can_jump_to=["end"])
def no_politics(state, runtime):
    if "vote" in state["messages"][-1].text:
        return {"jump_to": "end", "messages": [AIMessage("Not here.")]}

@before_model(can_jump_to=["end"])
def short(state, runtime):
    if len(state["messages"]) > 8:
        return {"jump_to": "end", "messages": [AIMessage("Too long.")]}

@dynamic_prompt
def counting(request):
    return f"{request.system_prompt} You have {len(request.tools)} tools."

@wrap_model_call
def cheaper(request, handler):
    return handler(request.override(model=nano))

@wrap_tool_call
def no_rome(request, handler):
    if request.tool_call["args"]["city"] == "Rome":
        return ToolMessage("Closed.", tool_call_id=request.tool_call["id"])
    return handler(request)

@after_model
def calm(state, runtime):
    last = state["messages"][-1]
    return {"messages": [last.model_copy(update={"content": last.text.replace("!", ".")})]}

@after_agent
def signed(state, runtime):
    last = state["messages"][-1]
    if "Done" in last.text:
        return {"messages": [last.model_copy(update={"content": f"{last.text} Acme"})]}

middleware = [no_politics, short, counting, cheaper, no_rome, calm, signed]
"""
DECORATED_STAGES = """
from handrail import *

@before_agent
def no_politics(call):
    return End("Not here.") if "vote" in call.user_text else None

@before_model
def short(call):
    return End("Too long.") if len(call.messages) > 8 else None

@dynamic_prompt
def counting(call):
    return f"{call.system} You have {len(call.tools)} tools."

@wrap_model_call
async def cheaper(call, proceed):
    return await proceed(call.with_model("gpt-4.1-nano"))

@wrap_tool_call
async def no_rome(tool, proceed):
    return Result("Closed.") if tool.args["city"] == "Rome" else await proceed(tool)

@after_model
def calm(call, message):
    return message.text.replace("!", ".")

@after_agent
def signed(call, message):
    return f"{message.text} Acme" if "Done" in message.text else None
"""
NAMES = ("no_politics", "short", "counting", "cheaper", "no_rome", "calm", "signed")

CLASS = """
class Only(AgentMiddleware):
    def wrap_model_call(self, request, handler):
        return handler(request.override(tools=[each for each in request.tools if each.name == "weather"]))

middleware = [Only()]
"""
CLASS_STAGE = """
from handrail import Stage

class Only(Stage):
    async def wrap_model_call(self, call, proceed):
        return await proceed(call.with_tools(["weather"]))
"""

SCENARIOS = [
    Scenario(
        "hooks: the decorators",
        DECORATED,
        "\n".join(f"- use: own:{name}" for name in NAMES),
        [calls(("weather", {"city": "Oslo"}), ("weather", {"city": "Rome"})), "Done!"],
        turns=["Go.", "How should I vote?", "Go on.", "And on."],
        system="Be brief.",
        files={"own.py": DECORATED_STAGES},
        verbatim=True,
    ),
    Scenario(
        "hooks: a class",
        CLASS,
        "- use: own:Only",
        [call("weather", city="Oslo"), "Done."],
        tools=["weather", "delete_file"],
        files={"own.py": CLASS_STAGE},
    ),
]
