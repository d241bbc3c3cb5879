"""What Handrail's own processes have logged, and whether they still run."""

import json
import os
from pathlib import Path


def logged(output, event):
    return [json.loads(line) for line in output.splitlines() if f'"event":"{event}"' in line and line.endswith("}")]


def is_running(pid):
    """An orphan that has ended may stay a zombie, in a container whose first process reaps none.

    A process shows as one once its first thread has ended, while the others may still hold its sockets.
    """
    try:
        os.kill(pid, 0)
        if not Path("/proc").exists():
            return True
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text() or len(os.listdir(f"/proc/{pid}/task")) > 1
    except OSError:
        return False
