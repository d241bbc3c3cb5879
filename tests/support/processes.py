"""What Handrail's own processes have logged, and whether they still run."""

import json
import os
from pathlib import Path


def logged(output, event):
    return [json.loads(line) for line in output.splitlines() if f'"event":"{event}"' in line and line.endswith("}")]


def is_running(pid):
    """An orphan that has ended may stay a zombie, in a container whose first process reaps none."""
    try:
        os.kill(pid, 0)
        return not Path("/proc").exists() or ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
