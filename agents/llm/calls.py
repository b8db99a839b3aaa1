"""One call to a model, with all that must surround it: redaction, replay, caps and the record."""

import hashlib
import json
import time
from contextlib import nullcontext
from dataclasses import asdict, replace
from importlib import import_module

from agents.llm import pauses, refusals, schemas
from agents.llm.choice import Model
from agents.llm.errors import Paused
from agents.llm.prices import cost_of
from agents.llm.scopes import Scope, current_scope
from agents.llm.shapes import Reply, Request, Tool, Turn, Usage, estimate_tokens
from agents.llm.spending import check_hard_cap, daily_cap_notice
from agents.locks import wait_for_lock
from agents.model_properties import CLAUDE_PROVIDERS
from agents.models import ModelCall
from playbooks.models import Playbook, Run
from playbooks.privacy import scrub

ADAPTERS = dict.fromkeys(CLAUDE_PROVIDERS, "agents.llm.adapters.claude")
ADAPTERS["openai"] = "agents.llm.adapters.compatible"
GREETING = 'Reply with the JSON object {"ready": true}.'


def call(
    model: Model, request: Request, playbook: Playbook | None, run: Run | None
) -> tuple[Reply, ModelCall]:
    """Keep this out of transactions: it is slow, and a rollback would erase the record of money spent."""
    scope = current_scope()
    if scope.before_call:
        scope.before_call()
    request = redacted(request, playbook or Playbook())
    fingerprint = hashlib.sha256(_wording(model, request, scope).encode()).hexdigest() if scope.replay else ""
    if fingerprint:
        earlier = ModelCall.objects.filter(label=scope.label, fingerprint=fingerprint).exclude(reply="")
        if record := earlier.order_by("pk").first():
            return Reply.from_dict(json.loads(record.reply)), record

    refusals.check(model, request)
    # What an experiment's private copy spends is charged to its playbook.
    payer = playbook and (playbook.parent or playbook)
    # Calls wait their turn here, because they would time out in the queue of a busy local server.
    slots = model.profile.parallel_calls
    # A check neither obeys nor starts a pause: it may come from a shell whose key is not the workers'.
    is_check = playbook is None or request.role == "check"
    guard = pauses.guard(str(model), lambda: _greet(model, request, payer, scope))
    with wait_for_lock(model.queue, slots) if slots else nullcontext(), nullcontext() if is_check else guard:
        if notice := daily_cap_notice(playbook):
            raise Paused(notice)
        record = ModelCall(playbook=payer, run=run, fingerprint=fingerprint)
        reply = _send(model, request, record, scope)
    if reply.stop == "refused":
        refusals.remember(model, request)
    if is_check:
        pauses.end(str(model))
    return reply, record


def _greet(model: Model, failed: Request, payer: Playbook | None, scope: Scope) -> None:
    """Send a tiny request with the failed one's options, which the model may reject, and none of its words.

    Its tools, its own schema and a raised limit are left out, since other work can go on without them.
    """
    greeting = Request(
        "check",
        system=("Be brief.",) if failed.system else (),
        turns=(Turn("user", GREETING),),
        max_tokens=min(failed.max_tokens, model.profile.room_for()),
        schema=schemas.record(ready={"type": "boolean"}) if failed.schema else None,
    )
    _send(model, greeting, ModelCall(playbook=payer), scope)


def _wording(model: Model, request: Request, scope: Scope) -> str:
    return json.dumps([str(model), scope.step, asdict(request)], sort_keys=True)


def _send(model: Model, request: Request, record: ModelCall, scope: Scope) -> Reply:
    send = import_module(ADAPTERS[model.provider]).send
    record.role = request.role
    _open(record, model, scope, Usage(estimate_tokens(_wording(model, request, scope)), request.max_tokens))
    started = time.monotonic()
    try:
        reply: Reply = send(model, request)
    except Exception as error:
        _close(record, model, Usage(), started, error=scrub(Playbook(), str(error)))
        raise
    _close(record, model, reply.usage, started, reply=json.dumps(asdict(reply)) if record.fingerprint else "")
    return reply


def redacted(request: Request, playbook: Playbook) -> Request:
    return replace(
        request,
        system=tuple(scrub(playbook, text) for text in request.system),
        turns=tuple(_redacted_turn(turn, playbook) for turn in request.turns),
        tools=tuple(Tool(**scrub(playbook, vars(tool))) for tool in request.tools),
    )


def _redacted_turn(turn: Turn, playbook: Playbook) -> Turn:
    calls = tuple(replace(each, arguments=scrub(playbook, each.arguments)) for each in turn.tool_calls)
    return replace(turn, text=scrub(playbook, turn.text), tool_calls=calls)


def _open(record: ModelCall, model: Model, scope: Scope, worst: Usage) -> None:
    """The row comes first, so that a call cut short by a crash still shows."""
    record.model, record.label, record.step = str(model), scope.label, scope.step
    if scope.cap is None:
        record.save()
        return
    record.reserved = cost_of(model, replace(worst, cache_write_tokens=worst.input_tokens))
    with wait_for_lock(f"cap:{scope.label}"):
        if record.reserved is not None:
            check_hard_cap(scope.label, scope.cap, record.reserved)
        record.save()


def _close(record: ModelCall, model: Model, usage: Usage, started: float, **more: str) -> None:
    # An update, not save(): the run may have been erased while the model was thinking.
    ModelCall.objects.filter(pk=record.pk).update(
        **asdict(usage), seconds=time.monotonic() - started, cost=cost_of(model, usage), reserved=None, **more
    )


def mark_unusable(record: ModelCall, why: str) -> None:
    ModelCall.objects.filter(pk=record.pk).update(error=scrub(Playbook(), why))
