"""Anthropic's Message Batches: many requests at half price, answered within a day."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict
from datetime import datetime
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from agents.llm.choice import Model
from agents.llm.errors import ModelError, PermanentFailure, TemporaryFailure, failure_from_status
from agents.llm.prices import cost_of
from agents.llm.shapes import Reply, Request, Usage
from agents.models import ModelCall
from playbooks.models import Run

if TYPE_CHECKING:
    from anthropic import Anthropic

PRICE_SHARE = Decimal("0.5")


class Rejected(PermanentFailure):
    """The server turned the request down, so it certainly did nothing. Other failures leave that open."""

    def __init__(self, failure: ModelError, status: int) -> None:
        super().__init__(str(failure))
        self.failure, self.status = failure, status

    @property
    def is_missing(self) -> bool:
        """There is no such batch, or the server has no batches at all."""
        return self.status in (404, 405, 501)


def are_offered(model: Model) -> bool:
    return model.provider == "anthropic"


def price(model: Model, usage: Usage) -> Decimal | None:
    full = cost_of(model, usage)
    return None if full is None else full * PRICE_SHARE


def submit(model: Model, requests: Mapping[str, Request]) -> str:
    """Sends requests that are already redacted, and returns the batch's id.

    Anthropic does not recognise a repeat, so never send the same ones again.
    """
    from agents.llm.adapters import claude

    bodies: list[Any] = [
        {"custom_id": name, "params": claude.parameters(model, request)} for name, request in requests.items()
    ]
    with _client() as client:
        return client.messages.batches.create(requests=bodies).id


def has_ended(batch_id: str) -> bool:
    with _client() as client:
        return client.messages.batches.retrieve(batch_id).processing_status == "ended"


def made_since(moment: datetime, size: int) -> list[str]:
    """The ids of the account's batches that have this many requests, whoever sent them."""
    found = []
    with _client() as client:
        for batch in client.messages.batches.list(limit=100):  # The newest come first.
            if batch.created_at < moment:
                break
            if sum(batch.request_counts.model_dump().values()) == size:
                found.append(batch.id)
    return found


def results(batch_id: str) -> dict[str, Reply | None]:
    """By the names that the requests were given. One that erred, expired or was cancelled has None."""
    from agents.llm.adapters import claude

    with _client() as client:
        # The SDK's own method follows an address in the answer, which would bypass ANTHROPIC_BASE_URL.
        lines = client.get(f"/v1/messages/batches/{batch_id}/results", cast_to=bytes).splitlines()
        found = {row["custom_id"]: row["result"] for row in map(json.loads, filter(None, lines))}
        return {
            name: claude.read_reply(result.get("message")) if result["type"] == "succeeded" else None
            for name, result in found.items()
        }


def delete(batch_id: str) -> None:
    """Anthropic would keep its text for 29 days. Nothing depends on this, so a failure is let pass."""
    with suppress(ModelError), _client() as client:
        client.messages.batches.delete(batch_id)


def record(role: str, model: Model, reply: Reply, run: Run, error: str) -> None:
    cost = price(model, reply.usage)
    fields = {"role": role, "model": str(model), "step": "batch", "seconds": 0, "error": error}
    ModelCall.objects.create(playbook=run.playbook, run=run, cost=cost, **fields, **asdict(reply.usage))


@contextmanager
def _client() -> Iterator["Anthropic"]:
    import anthropic  # Slow to import, and pages import this module for its prices.

    from agents.llm.adapters import clients

    try:
        yield clients.direct()
    except anthropic.APIStatusError as error:
        status = error.status_code
        failure = failure_from_status("Message Batches", status, error.body, error.response.headers)
        if status == 501 or (status < 500 and status not in (408, 409)):
            raise Rejected(failure, status) from error
        raise failure from error
    except anthropic.APIConnectionError as error:
        raise TemporaryFailure("Message Batches could not be reached, or did not answer in time.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise TemporaryFailure("The answer of Message Batches could not be read.") from error
