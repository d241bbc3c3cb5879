"""Tickets: keys to the admin API that show and decide one approval, and nothing else."""

import hmac

from handrail.jsonio import utf8


def ticket_for(approval: str, admin_key: str) -> str:
    signature = hmac.digest(utf8(admin_key), utf8(f"handrail:ticket:{approval}"), "sha256")
    return f"{approval}.{signature[:10].hex()}"  # Short, so that a link fits a line of 80 columns.


def approval_of(ticket: str, admin_key: str) -> str | None:
    """The id of the approval that the ticket is for, or None if it is no ticket."""
    approval = ticket.partition(".")[0]
    return approval if hmac.compare_digest(utf8(ticket), utf8(ticket_for(approval, admin_key))) else None
