from handrail import after_tool, dynamic_prompt


@dynamic_prompt
def visits(call):
    call.state["visits"] = call.state.get("visits", 0) + 1
    return f"Visit {call.state['visits']}."


@after_tool
def stamp(tool, result):
    return f"{result}, stamped {tool.call.headers.get('x-stamp', 'then')}"
