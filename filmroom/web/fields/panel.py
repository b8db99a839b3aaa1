"""A field rule on the delta card: a real payload, the saving, and a replay over past runs."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.gate.fields.permits import Rule
from agents.gate.fields.rules import comparison, previews
from filmroom.web.fields.forms import EditRuleForm
from filmroom.web.pages import done, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.models import Delta, Op, Playbook
from playbooks.review import proposals
from playbooks.review.drafts import RULE_ACTIONS, Draft

REPLAYED_RUNS = 50  # Few enough to replay while a person waits.


def body(delta: Delta) -> dict[str, Any] | None:
    if not delta.rule:
        return None
    context = {"delta": delta, "rule": delta.rule, "does": RULE_ACTIONS[delta.rule["action"]]}
    if delta.op == Op.REMOVE:
        return context | {"removal": True}
    context["preview"] = previews.preview(delta.playbook, delta.rule)
    stored = delta.detail.get("replay", {})
    if comparison.is_current(delta.playbook, delta.rule, stored):
        context |= _present(delta, stored)
    return context


@playbook_page()
def replay(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    delta, rule = _rule_of(playbook, delta_id)
    replayed = comparison.replay(playbook, rule, runs=REPLAYED_RUNS)
    return render(request, "fields/replay.html", _present(delta, replayed))


@playbook_page("review")
def paths_form(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    return render(request, "fields/paths.html", {"delta": _rule_of(playbook, delta_id)[0]})


@playbook_page("review", post=True)
def save_paths(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    delta, _ = _rule_of(playbook, delta_id)
    sent = EditRuleForm.read(request.POST).cleaned_data
    proposals.edit(playbook, delta.pk, Draft(delta.op, paths=sent["paths"]), actor, sent["version"])
    return done(request, url("inbox", playbook, delta=delta.pk))


def _rule_of(playbook: Playbook, delta_id: int) -> tuple[Delta, Rule]:
    delta = proposals.get_delta(playbook, delta_id)
    if delta.op != Op.FIELD_RULE or not delta.rule:
        raise NotFound(f"Delta {delta_id} does not propose a field rule.")
    return delta, delta.rule


def _present(delta: Delta, replayed: dict[str, Any]) -> dict[str, Any]:
    saved, why = replayed["before"] - replayed["after"], delta.detail.get("why", {})
    return {
        "replay": replayed,
        "saved_share": 100 * abs(saved) / max(replayed["before"], 1),
        "saved_tokens": round(abs(saved) / 4 / max(replayed["payloads"], 1)),
        "costs": saved < 0,
        "fields": [field | {"why": why.get(field["path"], "")} for field in replayed["fields"]],
    }
