from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI


def run_mail_agent(gateway, task, stream):
    """A LangChain agent whose tool never succeeds. Returns what its tool got, and its last message."""
    addresses = []

    @tool
    def send_email(to: str) -> str:
        """Send the weekly report to an e-mail address."""
        addresses.append(to)
        return "Failed. Reply with a tool call."

    model = ChatOpenAI(
        base_url=f"{gateway.url}/v1",
        api_key="k",
        model="m",
        temperature=0,
        streaming=stream,
        max_tokens=80,
        max_retries=0,
    )
    state = create_agent(model, [send_email]).invoke({"messages": [{"role": "user", "content": task}]})
    return addresses, state["messages"][-1].content
