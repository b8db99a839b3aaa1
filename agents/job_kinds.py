"""The import path that the manual of 0.1.0 shows, where a kind names its functions by dotted paths."""

from typing import Any

from django.utils.module_loading import import_string

from agents.jobs import kinds
from agents.jobs.kinds import KINDS

__all__ = ["KINDS", "JobKind"]


def JobKind(handler: str, *args: Any, on_setback: str = "", **options: Any) -> kinds.JobKind:
    if on_setback:
        options["on_setback"] = lambda job: import_string(on_setback)(job)
    return kinds.JobKind(lambda job: import_string(handler)(job), *args, **options)
