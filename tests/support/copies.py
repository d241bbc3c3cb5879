"""Copies built-in stages out of the package, to load them as a user's own. They then have no special rights."""

import ast
import inspect
from collections import Counter

from handrail.stages import STAGES

COPIED = ("fallback", "response_filter", "tool_call_limit")


def with_copies(stages, folder):
    """The same stages, under the same names, with each of COPIED in a file in `folder`."""
    counts = Counter()
    for stage in stages:
        if (use := stage["use"]) in COPIED:
            source = inspect.getsource(inspect.getmodule(STAGES[use]))
            imported = [node.module for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
            assert [each for each in imported if each.startswith("handrail")] == ["handrail"]
            (folder / f"my_{use}.py").write_text(source)
            counts[use] += 1
            name = use if counts[use] == 1 else f"{use}_{counts[use]}"
            stage = {"name": name, **stage, "use": f"my_{use}:{STAGES[use].__name__}"}
        yield stage
