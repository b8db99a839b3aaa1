"""The live field rules, the tools that they can apply to, and proposing or removing one."""

from datetime import timedelta
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents.gate import config
from agents.gate.fields import paths, savings
from agents.gate.fields.models import FieldTraining
from agents.gate.fields.scorer import DEFAULT_THRESHOLD, context_names
from agents.gate.fields.state import rules_for, state_of
from filmroom.web.pages import confirmed, done, paged, playbook_page, text, url
from playbooks.actors import Actor
from playbooks.errors import Invalid, NotFound
from playbooks.models import Op, Origin, Playbook, Status
from playbooks.review import decisions, proposals
from playbooks.review.drafts import RULE_ACTIONS, Draft
from playbooks.serving import snapshots

DAYS = 30


@playbook_page(tab="gate")
def overview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    rules = sorted(snapshots.current(playbook).field_rules.items(), key=lambda row: (row[1]["tool"], row[0]))
    known = state_of(playbook).known
    summed = savings.BY_TOOL.read(playbook, timezone.now() - timedelta(days=DAYS))
    saved = {row.tool: row for row in savings.by_tool(summed)}
    tools: list[dict[str, Any]] = [
        {"name": name, "fields": len(known.profiles.get(name, ())), "saved": saved.get(name)}
        for name in sorted(
            {*known.profiles, *saved}, key=lambda n: (-saved[n].tokens_in if n in saved else 0, n)
        )
    ]
    context = {
        "rules": [{"key": key, **rule, "does": RULE_ACTIONS[rule["action"]]} for key, rule in rules],
        "page": paged(request, tools),
        "actions": RULE_ACTIONS,
        "days": DAYS,
        "stored_until": summed.stored_until,
        "waiting": playbook.deltas.pending().filter(op=Op.FIELD_RULE).values_list("pk", flat=True),
        "gate": config.settings_of(playbook),
        "training": FieldTraining.objects.filter(playbook=playbook).values_list("report", flat=True).first(),
        "default_threshold": DEFAULT_THRESHOLD,
    }
    return render(request, "fields/rules.html", context)


@playbook_page(tab="gate")
def tool(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    name = text(request.GET, "name")
    local = state_of(playbook).scorer(name, "")
    page = paged(request, sorted(local.profile, key=paths.spell), 100)
    rules, rows = rules_for(playbook, name), []
    for pattern in page:
        use = local.profile[pattern]
        caller = local.caller(local.signals(context_names(pattern, use)[-1:], use))
        kept = f"{caller} names it" if caller else "the agent acts on it" if use.acted else ""
        actions = {rule["action"] for rule in rules if paths.covers(rule["paths"], pattern)}
        rows.append(
            {
                "path": paths.spell(pattern),
                "use": use,
                "kept": f"it is {use.protection}" if use.protection else kept,
                "rule": next((does for action, does in RULE_ACTIONS.items() if action in actions), ""),
            }
        )
    return render(
        request, "fields/tool.html", {"name": name, "page": page, "rows": rows, "actions": RULE_ACTIONS}
    )


@playbook_page("review", post=True)
def propose(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """It goes through the inbox even for an admin, because that is where its effect is shown."""
    tool, action = text(request.POST, "tool").strip(), text(request.POST, "action")
    draft = Draft(Op.FIELD_RULE, tool=tool, paths=paths_from(request), action=action)
    delta = proposals.propose(playbook, draft, actor, Origin.PERSON)
    return done(request, url("inbox", playbook, delta=delta.pk), "Proposed. It applies once it is approved.")


@playbook_page("review", post=True)
def remove(request: HttpRequest, playbook: Playbook, actor: Actor, key: str) -> HttpResponse:
    if key not in snapshots.current(playbook).field_rules:
        raise NotFound(f"{key} is not a live field rule. It may have been removed already.")
    delta = decisions.change_now(playbook, Draft(Op.REMOVE, [key]), actor, confirm=confirmed(request))
    said = f"Removed {key}." if delta.status == Status.APPROVED else "The removal waits for a second person."
    return done(request, url("field_rules", playbook), said)


def paths_from(request: HttpRequest) -> list[str]:
    """One to a line of a text area, or one to a ticked box."""
    given = [line.strip() for value in request.POST.getlist("paths") for line in value.splitlines()]
    if not any(given):
        raise Invalid("Name at least one field, as a JSONPath such as $.items[*].avatar_url.")
    return list(filter(None, given))
