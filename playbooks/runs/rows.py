"""Turning a trace into the rows that store it: checked and redacted, but not saved."""

import json
import math
import uuid
from datetime import UTC, datetime
from typing import Any

from django.utils import timezone

from playbooks.actors import Actor
from playbooks.errors import Forbidden, Invalid, TooLarge
from playbooks.limits import MAX_RUN_BYTES, clean
from playbooks.models import Context, Playbook, Run, Screening, Transcript
from playbooks.privacy import scrub
from playbooks.runs import evidence, scores
from playbooks.text import search_form
from playbooks.text.titles import find_request, write_title
from playbooks.traces import Outcome, Trace
from playbooks.traces.messages import Message
from playbooks.traces.trace import SOURCES, is_path, read_amount

SEARCHED_CHARS = 100_000
MAX_TAGS = 50
EARLIEST = datetime(2000, 1, 1, tzinfo=UTC)  # Programs write 1970, or the year 1, for a time they lack.


def build_run(playbook: Playbook, trace: Trace, actor: Actor) -> tuple[Run, Transcript]:
    public_id = checked_id(trace.id)
    # A turn is measured once the history that it repeats has been taken off.
    if not trace.conversation and (size := size_of(clean(trace.messages))) > MAX_RUN_BYTES:
        raise TooLarge(f"This run's messages take {size:,} bytes; the limit is {MAX_RUN_BYTES:,}.")
    if any(len(tag) > 120 for tag in trace.tags) or len(trace.tags) > MAX_TAGS:
        raise Invalid(f"A run has at most {MAX_TAGS} tags, each of at most 120 characters.")
    messages = scrub(playbook, trace.messages)
    context = get_context(playbook, trace.context_id) if trace.context_id else None
    task = scrub(playbook, trace.task) or find_request(messages) or (context.task if context else "")
    if not task and not messages:
        raise Invalid("A run needs a task or messages.")
    if trace.cited is None:
        cited = evidence.find_citations(playbook, messages) or None
    else:
        cited = list(dict.fromkeys(key.strip("[] ") for key in clean(trace.cited)))
    if not playbook.citations:  # An agent that saw no keys cannot say that none applied.
        cited = cited or None
    now = timezone.now()
    run = Run(
        playbook=playbook,
        public_id=public_id,
        context=context,
        draw=context.draw if context else None,
        release=context.release if context else None,
        stage=context.stage if context else "",
        canary_id=context.canary_id if context else None,
        canary_share=context.canary_share if context else None,
        task=task,
        tags=list(dict.fromkeys(tag[:120] for tag in scrub(playbook, trace.tags))),
        model=clean(trace.model)[:200],
        user=scrub(playbook, trace.user)[:200],
        agent_version=scrub(playbook, trace.agent_version)[:200],
        # A run cannot have begun after it arrived, whatever its clock said.
        started_at=min(stated_time(trace.started_at) or now, now),
        created_at=now,
        **{name: amount for name, amount in vars(trace.usage).items() if read_amount(amount) is not None},
        cited=cited,
        **(outcome_fields(playbook, trace.outcome, actor) if trace.outcome else {}),
    )
    return run, transcribe(run, messages, scrub(playbook, trace.tools))


def transcribe(run: Run, messages: list[Message], tools: list[dict[str, Any]]) -> Transcript:
    """The transcript of messages that are redacted already. This also sets the run's title and length."""
    run.message_count = len(messages)
    # A title from the screen is the better one, and the screen renews it when it reads the run again.
    if not (run.pk and Screening.objects.filter(run=run).exclude(model="").exists()):
        run.title = write_title(run.task, messages)
    texts = [message["content"] for message in messages if message["role"] != "system"]
    texts += [part["data"] for message in messages for part in message.get("unread", ())]
    said = "\n".join([run.public_id, run.task, *texts])
    search = search_form(said[:SEARCHED_CHARS]) + searched_calls(messages)
    return Transcript(messages=messages, tools=tools, search=search)


def size_of(messages: list[Message]) -> int:
    return len(json.dumps(messages, ensure_ascii=False).encode())


def searched_calls(messages: list[Message]) -> str:
    """The names of the tools that were called, and then as much of their arguments as fits."""
    calls = [call["function"] for message in messages for call in message.get("tool_calls", ())]
    parts = dict.fromkeys([*(call["name"] for call in calls), *(_unescaped(c["arguments"]) for c in calls)])
    return search_form("".join(f"\n{part}" for part in parts)[:SEARCHED_CHARS])


def _unescaped(arguments: str) -> str:
    """Many programs write "Zürich" into JSON with an escape, which nobody would search for."""
    if "\\u" not in arguments:
        return arguments
    try:
        return clean(json.dumps(json.loads(arguments), ensure_ascii=False))
    except (ValueError, RecursionError):
        return arguments


def get_context(playbook: Playbook, context_id: str) -> Context:
    try:
        return playbook.contexts.get(pk=uuid.UUID(context_id))
    except (ValueError, Context.DoesNotExist):
        raise Invalid(
            f"context_id {context_id!r} is not a context of {playbook.slug}, or it has expired.",
            field="context_id",
        ) from None


def checked_id(public_id: str) -> str:
    if not is_path(public_id):
        raise Invalid("A run's id has at most 200 printable characters, and must be usable as a URL path.")
    return public_id


def outcome_fields(playbook: Playbook, outcome: Outcome, actor: Actor) -> dict[str, Any]:
    if outcome.source not in SOURCES:
        raise Invalid(f"An outcome's source is one of {', '.join(SOURCES)}, not {outcome.source!r}.")
    if outcome.source == "human" and not actor.can("review"):
        raise Forbidden("Only a reviewer or admin can give an outcome the source human.")
    if outcome.score is not None and not math.isfinite(outcome.score):
        raise Invalid("An outcome's score must be a finite number.")
    success = outcome.success
    if success is None:
        if outcome.score is None:
            raise Invalid("An outcome needs `success` or a `score`.")
        success = scores.is_success(playbook, outcome.score)
    return {
        "success": success,
        "source": "" if success is None else outcome.source,
        "score_source": outcome.source if outcome.success is None else "",
        "score": outcome.score,
        "feedback": scrub(playbook, outcome.feedback),
        "expected": scrub(playbook, outcome.expected),
    }


def later_outcome_fields(run: Run, outcome: Outcome, actor: Actor) -> dict[str, Any]:
    """A later outcome replaces the earlier one. But a score that decides nothing erases no stated success."""
    fields = outcome_fields(run.playbook, outcome, actor)
    if fields["success"] is None and run.success is not None and not run.score_source:
        notes = {name: fields[name] for name in ("feedback", "expected") if fields[name]}
        return {"score": fields["score"], **notes}
    return fields


def stated_time(given: datetime | None) -> datetime | None:
    """A time without a zone is UTC."""
    if given and given.tzinfo is None:
        given = given.replace(tzinfo=UTC)
    return given if given and given >= EARLIEST else None
