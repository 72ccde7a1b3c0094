"""The token bucket rate limiter."""

from types import SimpleNamespace

from fedbridge.web.auth import rate_limiter


def test_bucket_allows_one_minutes_quota_and_then_refills(monkeypatch):
    limiter, now = rate_limiter.RateLimiter(), 1_000.0
    monkeypatch.setattr(rate_limiter, "time", SimpleNamespace(monotonic=lambda: now))

    assert [limiter.consume_token("a", 3) for _ in range(5)] == [0, 0, 0, 20, 20]
    assert limiter.consume_token("b", 3) == 0
    now += 20
    assert [limiter.consume_token("a", 3) for _ in range(2)] == [0, 20]
