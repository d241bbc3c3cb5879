"""Dates as people write them, and the periods of the UTC calendar."""

import re
from datetime import UTC, date, datetime, timedelta
from typing import Literal

Period = Literal["day", "week", "month"]

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_EXAMPLES = "a date such as 2027-06-30, a month such as 2027-06, or a time such as 2027-06-30T14:00:00Z"
_LATEST = datetime(9000, 1, 1, tzinfo=UTC).timestamp()


def bounds(period: Period, time: float) -> tuple[float, float]:
    """When the period that has this time in it begins, and when the next does. A week begins on Monday."""
    day = datetime.fromtimestamp(time, UTC).date()
    first = {"day": day, "week": day - timedelta(day.weekday()), "month": day.replace(day=1)}[period]
    after = first + timedelta({"day": 1, "week": 7, "month": 31}[period])
    return _midnight(first), _midnight(after.replace(day=1) if period == "month" else after)


def span_of(text: str, now: float | None = None) -> tuple[float, float]:
    """When a month, a day or a moment begins and ends, in Unix seconds. With `now`, `2h` is that long ago."""
    text = text.strip()
    try:
        if now is not None and (ago := re.fullmatch(r"(\d{1,9})([smhd])", text, re.ASCII)):
            moment = max(0, now - int(ago[1]) * _UNITS[ago[2]])
        elif re.fullmatch(r"(?:0|\d{9,11})(?:\.\d+)?", text, re.ASCII):
            moment = float(text)
        elif re.fullmatch(r"\d{4}-\d\d(?:-\d\d)?", text, re.ASCII):
            first = _midnight(date.fromisoformat(f"{text}-01"[:10]))
            return bounds("day" if text[7:] else "month", min(first, _LATEST))
        elif ":" in text:  # In a URL, the + of an offset turns into a space.
            parsed = datetime.fromisoformat(re.sub(r"(:\d\d(?:\.\d+)?) (?=\d\d(?::?\d\d)?$)", r"\1+", text.upper()))
            moment = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
        else:
            raise ValueError(text)
    except (ValueError, OverflowError):
        raise ValueError(f"must be {_EXAMPLES}") from None
    return min(max(0, moment), _LATEST), min(max(0, moment), _LATEST)


def written(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day, tzinfo=UTC).timestamp()
