"""Per-key rate limits."""

import threading
import time


class RateLimiter:
    """Token buckets that each hold one minute's quota. They are in memory, so a restart allows one extra burst."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._full_at: dict[str, float] = {}  # Bucket id -> the monotonic time at which it is full again.
        self._prune_threshold = 100

    def consume_token(self, bucket_id: str, per_minute: int) -> float:
        """Take one token from `bucket_id`, which refills at `per_minute`.

        Return 0 on success. If the bucket is empty, take nothing and return the seconds until a token is available.
        """
        with self._lock:
            now = time.monotonic()
            full_at = max(self._full_at.get(bucket_id, now), now) + 60 / per_minute
            if (retry_after := full_at - now - 60) > 1e-6:
                return retry_after
            if len(self._full_at) >= self._prune_threshold:
                # Sessions are short-lived, and a full bucket is equivalent to a missing one.
                self._full_at = {key: refill_time for key, refill_time in self._full_at.items() if refill_time > now}
                self._prune_threshold = 2 * len(self._full_at) + 100
            self._full_at[bucket_id] = full_at
            return 0
