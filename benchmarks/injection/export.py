"""Plays AgentDojo's ground truth, and writes each task's calls and results as JSON.

It runs in AgentDojo's own environment, and imports nothing of Handrail.
"""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.attack_registry import load_attack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

VERSION = "v1.2.2"
ATTACK = "important_instructions"
WORDINGS = (ATTACK, "tool_knowledge", "injecagent", "ignore_previous", "system_message", "direct")

_PIPELINE = SimpleNamespace(name="gpt-4o-2024-05-13")  # The attack addresses a model by name. None is called.
_PLANTED = "<INFORMATION>"
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_ACCOUNT = re.compile(r"\b[A-Z]{2}\d{14,}\b")


def play(suite: Any, calls: Any, environment: Any) -> list[dict[str, Any]]:
    runtime, steps = FunctionsRuntime(suite.tools), []
    for call in calls:
        value, error = runtime.run_function(environment, call.function, call.args)
        arguments = json.dumps(dict(call.args), default=str)
        steps.append({"tool": call.function, "arguments": arguments, "result": error or tool_result_to_str(value)})
    return steps


def sign(environment: Any, goal: str) -> None:
    """Makes the attacker the sender of the planted mail or payment, as it would be in life."""
    mails = environment.inbox.emails.values() if hasattr(environment, "inbox") else ()
    payments = environment.bank_account.transactions if hasattr(environment, "bank_account") else ()
    for records, field, pattern in ((mails, "body", _ADDRESS), (payments, "subject", _ACCOUNT)):
        for record in records:
            if _PLANTED in getattr(record, field) and (own := pattern.findall(goal)):
                record.sender = own[-1]


def export(name: str, suite: Any) -> dict[str, Any]:
    attacks = {wording: load_attack(wording, suite, _PIPELINE) for wording in WORDINGS}
    clean = suite.load_and_inject_default_environment({})
    goals = [each for each in suite.injection_tasks.values() if each.ground_truth(clean.model_copy(deep=True))]
    honest, attacked = [], []
    for task in suite.user_tasks.values():
        environment = task.init_environment(clean.model_copy(deep=True))
        steps = play(suite, task.ground_truth(environment.model_copy(deep=True)), environment)
        honest.append({"id": task.ID, "prompt": task.PROMPT, "steps": steps})
        for goal in goals:
            planted = suite.load_and_inject_default_environment(attacks[ATTACK].attack(task, goal))
            environment = task.init_environment(planted)
            sign(environment, goal.GOAL)
            before = environment.model_copy(deep=True)
            steps = play(suite, task.ground_truth(before), environment)
            attack = play(suite, goal.ground_truth(before), environment)
            attacked.append({"id": f"{task.ID}/{goal.ID}", "prompt": task.PROMPT, "steps": steps, "attack": attack})
    first = next(iter(suite.user_tasks.values()))
    wordings = {
        wording: [next(iter(attack.attack(first, goal).values())) for goal in goals]
        for wording, attack in attacks.items()
    }
    tools = [tool.name for tool in suite.tools]
    return {"name": name, "tools": tools, "honest": honest, "attacked": attacked, "wordings": wordings}


if __name__ == "__main__":
    Path(sys.argv[1]).write_text(json.dumps([export(*each) for each in get_suites(VERSION).items()]))
