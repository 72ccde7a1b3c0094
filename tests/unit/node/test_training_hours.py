from datetime import UTC, datetime

import pytest

from fedbridge.node.training_window import is_within_hours


@pytest.mark.parametrize(
    ("hours", "expected_utc_hours"),
    [("22:00-02:00 UTC", [0, 1, 22, 23]), ("1:00 - 3:30 UTC", [1, 2, 3]), ("23:00-24:00 Asia/Tokyo", [14])],
)
def test_training_hours_can_span_midnight_and_name_a_time_zone(hours, expected_utc_hours):
    utc_hours = [hour for hour in range(24) if is_within_hours(hours, datetime(2027, 1, 1, hour, tzinfo=UTC))]

    assert utc_hours == expected_utc_hours
