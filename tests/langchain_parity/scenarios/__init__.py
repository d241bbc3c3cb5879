from tests.langchain_parity.scenarios import context, guards, hooks, models, toolsets

SCENARIOS = [each for module in (guards, models, context, toolsets, hooks) for each in module.SCENARIOS]
