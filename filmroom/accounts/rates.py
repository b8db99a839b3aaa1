"""The limit on each token's requests.

Each web process counts for itself, in memory. A count shared through Valkey would be exact, but would
put a round trip, and a server that may be down, in the way of every request.
"""

import math
import threading
from time import monotonic

from django.conf import settings

from filmroom.accounts.models import Token
from playbooks.errors import TooMany

# A leaky bucket for each token: (requests in it, when that was so). It drains the limit each minute.
_buckets: dict[str, tuple[float, float]] = {}
_lock = threading.Lock()


def admit(token: Token) -> None:
    """Count a request or refuse it. A refused one is not counted, so waiting as told always works."""
    limit = settings.FILMROOM_RATE_LIMIT
    with _lock:
        now = monotonic()
        level, then = _buckets.get(token.digest, (0, now))
        level = max(0, level - (now - then) * limit / 60) + 1
        if level <= limit:
            _buckets[token.digest] = level, now
            return
    wait = math.ceil((level - limit) * 60 / limit)
    raise TooMany(
        f"This token is over the limit of {limit:,} requests a minute (FILMROOM_RATE_LIMIT). "
        f"Try again in {wait} s.",
        retry_after=wait,
    )
