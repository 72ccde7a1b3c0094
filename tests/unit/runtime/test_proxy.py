import os

import pytest

from fedbridge.runtime.proxy import configure_loopback_bypass


@pytest.mark.parametrize(
    ("initial", "expected"),
    [("", "localhost,127.0.0.1"), (".svc", ".svc,localhost,127.0.0.1"), ("127.0.0.1", "127.0.0.1"), ("*", "*")],
)
def test_loopback_is_added_to_no_proxy_unless_it_is_covered(monkeypatch, initial, expected):
    for name in ("NO_PROXY", "no_proxy"):
        monkeypatch.setenv(name, initial)

    configure_loopback_bypass()

    assert os.environ["NO_PROXY"] == os.environ["no_proxy"] == expected
