"""Requests that a model refused. A refusal may be billed, and would only be repeated."""

import json
from dataclasses import asdict, replace

from agents.llm.choice import Model
from agents.llm.errors import RequestRefused
from agents.llm.shapes import Request
from agents.models import Refusal
from playbooks.text import digest

MOST_KEPT = 100_000  # Each new one then takes the place of the oldest.


def check(model: Model, request: Request) -> None:
    """Raises `RequestRefused` if this model has refused this request before."""
    if Refusal.objects.filter(request=_digest(model, request)).exists():
        raise failure(model, "on an earlier try")


def remember(model: Model, request: Request) -> None:
    newest, _ = Refusal.objects.get_or_create(request=_digest(model, request))
    Refusal.objects.filter(pk__lte=newest.pk - MOST_KEPT).delete()


def failure(model: Model, reason: str) -> RequestRefused:
    return RequestRefused(
        f"{model} answered with a refusal ({reason or 'no reason given'}). "
        "The same request is not sent to it again, so choose another model before you retry."
    )


def _digest(model: Model, request: Request) -> str:
    """More room for the reply, or another temperature, does not make it another request."""
    words = replace(request, max_tokens=0, attempt=0, is_varied=False)
    return digest(str(model), json.dumps(asdict(words), sort_keys=True))
