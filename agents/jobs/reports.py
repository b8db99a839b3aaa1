"""Workers report their model settings, since a command's own shell may have quite different ones."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.db.models.functions import Now

from agents.models import WorkerReport

EVERY = 20  # Seconds between a worker's reports.
GONE_AFTER = timedelta(seconds=3 * EVERY)
REPORTED = (
    "ANTHROPIC_",
    "AWS_REGION",
    "CLOUD_ML_REGION",
    "OPENAI_",
    "TYPESAFE_",
    "FILMROOM_MODEL",
    "FILMROOM_JEV_MODEL",
    "FILMROOM_PROMPTS",
    "FILMROOM_EFFORT",
    "FILMROOM_PRICES",
    "FILMROOM_DAILY_CAP",
    "FILMROOM_TRACE_BUDGET",
    "FILMROOM_LOCAL_CALLS",
)


def own_settings() -> dict[str, Any]:
    names = [name for name in dir(settings) if name.startswith(REPORTED)]
    return {name: _without_secret(name, getattr(settings, name)) for name in names}


def _without_secret(name: str, value: Any) -> Any:
    if value and name.endswith(("_KEY", "_TOKEN", "_SECRET")):
        return "set"
    if value and name.endswith("_URL"):  # Any part but the host may hold a password.
        address = urlsplit(value)
        return f"{address.scheme}://{address.netloc.rpartition('@')[2]}/"
    return value


def _own_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


def publish() -> None:
    """By the database's clock, so that machines need not agree on the time."""
    WorkerReport.objects.filter(seen_at__lt=Now() - GONE_AFTER).delete()
    fields = {"settings": own_settings(), "seen_at": Now()}
    WorkerReport.objects.update_or_create(name=_own_name(), defaults=fields)


def withdraw() -> None:
    WorkerReport.objects.filter(name=_own_name()).delete()


def running() -> list[WorkerReport]:
    """The worker that started last comes first."""
    return list(WorkerReport.objects.filter(seen_at__gte=Now() - GONE_AFTER).order_by("-pk"))


def differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return sorted(name for name in one.keys() & other.keys() if one[name] != other[name])


@contextmanager
def workers_settings() -> Iterator[WorkerReport | None]:
    """Inside, the model settings are a running worker's, if there is one. No model can be called with them.

    This changes them for the whole process, so it is for commands only.
    """
    worker = next(iter(running()), None)
    theirs = worker.settings if worker else {}
    own = {name: getattr(settings, name) for name in own_settings() if name in theirs}
    for name in own:
        setattr(settings, name, theirs[name])
    try:
        yield worker
    finally:
        for name, value in own.items():
            setattr(settings, name, value)
