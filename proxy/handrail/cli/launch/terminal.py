"""Shows notices to the person who started `handrail run`, in the way that suits what is on their screen."""

import os
import termios
from collections import deque
from contextlib import suppress

from handrail.engine.notices import Audience
from handrail.server.tickets import ticket_for

_MOST_REPEATED = 10
_LOCAL_MODES = 3  # The index of `lflag` in a terminal's attributes.


class Terminal(Audience):
    def __init__(self, admin_key: str) -> None:
        """Takes its own copies of the standard streams, so that the process can point its own at the log."""
        self._admin_key = admin_key
        self.recap: deque[str] = deque(maxlen=_MOST_REPEATED)  # A client's screen is gone once it has ended.
        self._stderr = os.dup(2)
        self._screen = next((os.dup(each) for each in (2, 1) if os.isatty(each)), None)

    def link(self, console: str, approval: str) -> str:
        return f"{console}#key={ticket_for(approval, self._admin_key)}"

    def tell(self, notice: str, *, is_urgent: bool) -> bool:
        with suppress(OSError, termios.error):  # The terminal has been closed.
            if self._screen is None or termios.tcgetattr(self._screen)[_LOCAL_MODES] & termios.ICANON:
                os.write(self._stderr, f"{notice}\n".encode())
                return False
            # A program that reads single keys draws the screen itself. It may not show a subagent's reply, so a wait
            # also gets a desktop notification and the bell, which move no cursor.
            if is_urgent:
                os.write(self._screen, b"\x1b]9;Handrail: a call is waiting for your approval\x07\x07")
            else:
                self.recap.append(notice)
        return True
