import pytest

from fedbridge.node.admin.pagination import MAX_ENTRY_NUMBER, list_entries_before
from fedbridge.privacy.access_log import AccessLog


@pytest.mark.parametrize("entry_count", [0, 1, 50, 51, 120])
def test_reverse_pagination_returns_each_entry_once(tmp_path, entry_count):
    access_log, numbers = AccessLog(tmp_path), []
    access_log.record_access("dr", "list", map(str, range(entry_count)))

    while page := list_entries_before(access_log.list_entries, numbers[-1] if numbers else MAX_ENTRY_NUMBER):
        numbers += [entry.number for entry in page]

    assert numbers == list(range(entry_count, 0, -1))
