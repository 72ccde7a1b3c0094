"""The `training_hours` setting: the daily window in which a hospital lets its machine train."""

import re
from datetime import datetime, time
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_WINDOW_PATTERN = re.compile(r"(\d\d?):(\d\d) ?- ?(\d\d?):(\d\d)(?: (\S+))?")


def is_within_hours(hours: str, now: datetime) -> bool:
    """Return whether `now` is within `hours`, such as "22:00-06:00 Europe/Oslo". The default zone is the machine's.

    Raises:
        ValueError: `hours` is malformed, or names an unknown time zone.
    """
    if not (match := _WINDOW_PATTERN.fullmatch(hours.strip())):
        raise ValueError('write it like "22:00-06:00" or "22:00-06:00 Europe/Oslo"')
    start_hour, start_minute, end_hour, end_minute, zone = match.groups()
    start, end = _parse_time(start_hour, start_minute), _parse_time(end_hour, end_minute)
    try:
        local_time = now.astimezone(ZoneInfo(zone) if zone else None).time()
    except ZoneInfoNotFoundError:
        raise ValueError(f"this machine has no time zone named {zone}") from None
    return start <= local_time < end if start < end else not end <= local_time < start


def _parse_time(hour: str, minute: str) -> time:
    return time(0 if hour == "24" else int(hour), int(minute))
