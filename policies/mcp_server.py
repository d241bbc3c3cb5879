"""The server behind mcp.yaml."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

from mcp.server import MCPServer

server = MCPServer("calendar")


@server.tool()
def current_time(zone: str = "UTC") -> str:
    """The date and time now, in an IANA time zone."""
    return datetime.now(ZoneInfo(zone)).isoformat(timespec="seconds")


@server.tool()
def days_between(start: date, end: date) -> int:
    """The number of days from one date to another."""
    return (end - start).days


if __name__ == "__main__":
    server.run()
