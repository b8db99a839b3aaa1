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
from filmroom.web.fields.forms import NewRuleForm, ToolForm
from filmroom.web.forms import ConfirmForm
from filmroom.web.pages import done, paged, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import NotFound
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
    tokens = {name: row.tokens_in for name, row in saved.items()}
    names = sorted({*known.profiles, *saved}, key=lambda name: (-tokens.get(name, 0), name))
    tools: list[dict[str, Any]] = [
        {"name": name, "fields": len(known.profiles.get(name, ())), "saved": saved.get(name)}
        for name in names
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
    name = ToolForm.read(request.GET).cleaned_data["name"]
    local = state_of(playbook).scorer(name, "")
    page = paged(request, sorted(local.profile, key=paths.spell), 100)
    rules, rows = rules_for(playbook, name), []
    for pattern in page:
        use = local.profile[pattern]
        caller = local.caller(local.signals(context_names(pattern, use)[-1:], use))
        kept = ""
        if use.protection:
            kept = f"it is {use.protection}"
        elif caller:
            kept = f"{caller} names it"
        elif use.acted:
            kept = "the agent acts on it"
        actions = {rule["action"] for rule in rules if paths.covers(rule["paths"], pattern)}
        does = next((does for action, does in RULE_ACTIONS.items() if action in actions), "")
        rows.append({"path": paths.spell(pattern), "use": use, "kept": kept, "rule": does})
    return render(
        request, "fields/tool.html", {"name": name, "page": page, "rows": rows, "actions": RULE_ACTIONS}
    )


@playbook_page("review", post=True)
def propose(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """It goes through the inbox even for an admin, because that is where its effect is shown."""
    draft = Draft(Op.FIELD_RULE, **NewRuleForm.read(request.POST).cleaned_data)
    delta = proposals.propose(playbook, draft, actor, Origin.PERSON)
    return done(request, url("inbox", playbook, delta=delta.pk), "Proposed. It applies once it is approved.")


@playbook_page("review", post=True)
def remove(request: HttpRequest, playbook: Playbook, actor: Actor, key: str) -> HttpResponse:
    if key not in snapshots.current(playbook).field_rules:
        raise NotFound(f"{key} is not a live field rule. It may have been removed already.")
    confirm = ConfirmForm.read(request.POST).cleaned_data["confirm"]
    delta = decisions.change_now(playbook, Draft(Op.REMOVE, [key]), actor, confirm=confirm)
    said = f"Removed {key}." if delta.status == Status.APPROVED else "The removal waits for a second person."
    return done(request, url("field_rules", playbook), said)
