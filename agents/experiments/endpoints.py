"""Asking a team's own agent over HTTP."""

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from agents import llm
from agents.experiments.generator import Work
from agents.experiments.models import Endpoint
from playbooks import audit, outbound
from playbooks.actors import Actor
from playbooks.errors import Invalid
from playbooks.limits import clean
from playbooks.models import Playbook
from playbooks.privacy import scrub
from playbooks.traces.messages import Message, normalise_messages

SECONDS = 300


class EndpointReply(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    answer: str
    reasoning: str | None = None
    cited: list[str] | None = None
    messages: list[Any] | None = None


def endpoint_of(playbook: Playbook) -> Endpoint:
    if (endpoint := Endpoint.objects.filter(playbook=playbook).first()) is None:
        raise Invalid(f"{playbook.slug} has no agent endpoint. An admin sets one on the Experiments page.")
    return endpoint


def set_endpoint(
    playbook: Playbook, url: str, token: str, actor: Actor, *, takes_replays: bool = False
) -> Endpoint | None:
    """An empty URL removes it. An empty token keeps the stored one, unless the URL changes."""
    actor.require("manage")
    url, token = url.strip(), token.strip()
    existing = Endpoint.objects.filter(playbook=playbook)
    if not url:
        if existing.delete()[0]:
            audit.record(playbook, actor, "configure", "Removed the agent endpoint")
        return None
    outbound.check_url(url)
    if not (token.isascii() and token.isprintable()):
        raise Invalid("A token is one line of ASCII characters.")
    token = token or existing.filter(url=url).values_list("token", flat=True).first() or ""
    audit.record(playbook, actor, "configure", "Set the agent endpoint")
    fields = {"url": url, "token": token, "takes_replays": takes_replays}
    return Endpoint.objects.update_or_create(playbook=playbook, defaults=fields)[0]


def ask(endpoint: Endpoint, request: dict[str, Any]) -> Work:
    """Fails as a model call does, so that outages are retried and a bad reply costs one task."""
    headers = {"Authorization": f"Bearer {endpoint.token}"} if endpoint.token else {}
    body = json.dumps(scrub(endpoint.playbook, request)).encode()
    try:
        answer = outbound.post(endpoint.url, body, headers, seconds=SECONDS)
    except outbound.Unreachable as error:
        raise llm.TemporaryFailure(f"Your agent at {error}") from error
    if answer.status in (408, 429) or answer.status >= 500:
        raise llm.TemporaryFailure(f"Your agent answered with the status {answer.status}.")
    if not 200 <= answer.status < 300:
        raise llm.PermanentFailure(
            f"Your agent answered with the status {answer.status}. Check its endpoint."
        )
    try:
        reply = EndpointReply(**clean(EndpointReply.model_validate_json(answer.body).model_dump()))
        said = normalise_messages(reply.messages) if reply.messages else []
    except ValidationError as error:
        fault = error.errors()[0]
        told = ": ".join([*map(str, fault["loc"][:1]), fault["msg"]])
        raise llm.BadReply(f"Your agent must reply with JSON that has an answer ({told}).") from None
    except Invalid as error:
        raise llm.BadReply(f"Your agent's messages cannot be read. {error}") from None
    # The task is put in front again when the run is stored.
    first = next((index for index, message in enumerate(said) if message["role"] == "assistant"), len(said))
    last: Message = {"role": "assistant", "content": reply.answer, "reasoning": reply.reasoning or ""}
    return Work(reply.answer.strip(), reply.reasoning or "", reply.cited, said[first:] or [last])
