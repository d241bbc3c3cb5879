"""Agents as their frameworks' users write them, with nothing of Handrail in them but its URL.

A framework takes seconds to import, so only the workers that run it do.
"""

import asyncio

import anthropic
import openai


def run_langchain(gateway, task, tools, stream):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(
        base_url=f"{gateway.url}/v1",
        api_key="k",
        model="m",
        temperature=0,
        streaming=stream,
        max_tokens=80,
        max_retries=0,
    )
    state = create_agent(model, tools).invoke({"messages": [{"role": "user", "content": task}]})
    return state["messages"][-1].content


def run_agents_sdk(gateway, task, tools, stream):
    import agents

    async def run():
        async with openai.AsyncOpenAI(base_url=f"{gateway.url}/v1", api_key="k", max_retries=0) as client:
            agent = agents.Agent(
                name="agent",
                model=agents.OpenAIResponsesModel("m", client),
                model_settings=agents.ModelSettings(temperature=0, max_tokens=80),
                tools=[agents.function_tool(tool) for tool in tools],
            )
            config = agents.RunConfig(tracing_disabled=True)
            if not stream:
                return (await agents.Runner.run(agent, task, run_config=config)).final_output
            result = agents.Runner.run_streamed(agent, task, run_config=config)
            async for _ in result.stream_events():
                pass
            return result.final_output

    return asyncio.run(run())


def run_anthropic(gateway, task, tools, stream):
    runner = gateway.anthropic.beta.messages.tool_runner(
        model="m",
        max_tokens=80,
        extra_body={"temperature": 0},
        tool_choice={"type": "any"},
        tools=[anthropic.beta_tool(tool) for tool in tools],
        messages=[{"role": "user", "content": task}],
        stream=stream,
    )
    return "".join(block.text for block in runner.until_done().content)


FRAMEWORKS = {"langchain": run_langchain, "agents_sdk": run_agents_sdk, "anthropic": run_anthropic}


def run_mail_agent(framework, gateway, task, stream):
    """An agent whose tool never succeeds. Returns what its tool got, and its last message."""
    addresses = []

    def send_email(to: str) -> str:
        """Send the weekly report to an e-mail address."""
        addresses.append(to)
        return "Failed. Reply with a tool call."

    return addresses, FRAMEWORKS[framework](gateway, task, [send_email], stream)
