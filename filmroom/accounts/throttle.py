"""Slowing down the guessing of passwords, without letting a stranger lock anyone out.

A browser in which someone has signed in before carries a signed cookie, and has an allowance of its own
for that username. Only unknown browsers share the allowances of an address and of a username.
"""

import ipaddress
import math
from collections.abc import Collection
from datetime import timedelta

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone
from django.utils.crypto import salted_hmac

from filmroom.accounts.models import SignInAttempt
from playbooks.errors import TooMany
from playbooks.text import plural

WINDOW = timedelta(minutes=5)
# Failures allowed within the window.
FOR_ONE_PLACE = 5  # For one username, from one address or one known browser.
FOR_AN_ADDRESS = 30
FOR_A_USERNAME = 50


def client_address(request: HttpRequest) -> str:
    """Each proxy appends the address it was called from. What comes before is only the client's claim."""
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    chain = [*filter(None, map(str.strip, forwarded)), request.META.get("REMOTE_ADDR", "")]
    stated = str(chain[max(0, len(chain) - 1 - settings.FILMROOM_PROXIES)])
    try:
        address = ipaddress.IPv6Address(stated)
    except ValueError:
        return stated
    # One subscriber has a whole /64 network, so it counts as one address.
    return str(address.ipv4_mapped or ipaddress.IPv6Network((int(address), 64), strict=False))


def allowances(username: str, address: str, browser: str | None) -> dict[str, int]:
    """The limits that a try counts towards, the narrowest first."""
    if browser:
        return {_key("browser", browser, username): FOR_ONE_PLACE}
    return {
        _key("place", address, username): FOR_ONE_PLACE,
        _key("address", address): FOR_AN_ADDRESS,
        _key("username", username): FOR_A_USERNAME,
    }


def begin(limits: dict[str, int]) -> list[int]:
    """Count a try as failed, or refuse it. It is counted first, so that tries sent at once see each other."""
    now = timezone.now()
    SignInAttempt.objects.filter(created_at__lte=now - WINDOW).delete()
    rows = SignInAttempt.objects.bulk_create(SignInAttempt(key=key, created_at=now) for key in limits)
    ids = [row.pk for row in rows]
    others = SignInAttempt.objects.exclude(pk__in=ids).order_by("-created_at")
    blocking = [row for key, most in limits.items() for row in others.filter(key=key)[most - 1 : most]]
    if not blocking:
        return ids
    SignInAttempt.objects.filter(pk__in=ids).delete()  # A refused try does not lengthen the wait.
    wait = math.ceil((max(row.created_at for row in blocking) + WINDOW - now).total_seconds())
    raise TooMany(
        f"Too many failed sign-ins. Try again in {plural(math.ceil(wait / 60), 'minute')}.", retry_after=wait
    )


def succeed(limits: dict[str, int], ids: Collection[int]) -> None:
    """Clear only the narrowest count, or a guesser could reset the others by signing in as themselves."""
    SignInAttempt.objects.filter(pk__in=ids).delete()
    SignInAttempt.objects.filter(key=next(iter(limits))).delete()


def _key(*parts: str) -> str:
    return salted_hmac("sign-in", repr(parts), algorithm="sha256").hexdigest()
