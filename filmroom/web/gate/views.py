"""The gate's page: what it saves, how well it scores, and its settings."""

from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Count
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from agents.gate import config, economics, modes, profiles, thresholds
from agents.gate.models import Fetch, Training
from agents.gate.profiles import Profile
from filmroom.web import charts, versions
from filmroom.web.charts import Axis, Marker, Point, Series
from filmroom.web.forms import Form
from filmroom.web.gate.forms import PERIODS, PeriodForm, SettingsForm, ThresholdForm
from filmroom.web.markup import headline
from filmroom.web.pages import done, playbook_page, url
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.models import Context, Entry, Playbook, Run
from playbooks.serving import candidates, snapshots
from playbooks.serving.selection import SelectionRequest
from playbooks.text import plural

SHOWN_TOOLS = 50


@playbook_page(tab="gate")
def overview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    days = PeriodForm.read(request.GET).cleaned_data["days"]
    since = timezone.now() - timedelta(days=int(days))
    chosen = config.settings_of(playbook)
    profile = profiles.measure(playbook, chosen)
    ledger = economics.ledger(playbook, profile, since)
    usual = SelectionRequest(
        playbook, snapshots.current(playbook), "", playbook.token_budget, playbook.max_entries
    )
    fetched = Fetch.objects.filter(playbook=playbook, created_at__gte=since).values_list("entry")
    missed = dict(fetched.annotate(count=Count("pk")).order_by("-count", "entry")[:10])
    entries = playbook.entries.worded().in_bulk(list(missed))
    faulted = playbook.contexts.filter(created_at__gte=since, detail__has_key="fault").order_by("-created_at")
    shown = {
        "days": days,
        "periods": PERIODS,
        "chosen": chosen,
        "shown": SettingsForm.shown(chosen),
        "profile": profile,
        "ledger": ledger,
        "has_costs": any(line.lost_cache or line.misses or line.scorer_cost for line in ledger.mechanisms),
        "tools": ledger.tools[:SHOWN_TOOLS],
        "plan": modes.choose_mode(usual, chosen, profile),
        "missed": [(entries[pk], count) for pk, count in missed.items()],
        "fault": faulted.values("detail__fault", "created_at").first(),
        "has_jev_key": bool(settings.TYPESAFE_API_KEY),
        "jev_threshold": thresholds.JEV_DEFAULT,
    }
    if training := Training.objects.filter(playbook=playbook).defer("arrays").first():
        threshold = profile.threshold
        if chosen.scorer == "local" and chosen.preload_threshold is not None:
            threshold = chosen.preload_threshold
        point = thresholds.nearest_step(training.report["curve"], threshold)
        shown |= {
            "training": training,
            "calibration": _calibration_chart(training.report),
            **_trade_off(playbook, profile, training.report, point),
        }
    return render(request, "gate/overview.html", shown)


@playbook_page(tab="gate")
def preview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """What the slider's threshold would have done. Nothing is saved."""
    training = Training.objects.filter(playbook=playbook).defer("arrays").first()
    if training is None:
        raise NotFound("The gate has not learned from any run yet.")
    threshold = ThresholdForm.read(request.GET).cleaned_data["preload_threshold"]
    point = thresholds.nearest_step(training.report["curve"], threshold or 0)
    profile = profiles.measure(playbook, config.settings_of(playbook))
    return render(request, "gate/trade_off.html", _trade_off(playbook, profile, training.report, point))


@playbook_page("manage", post=True)
def set_threshold(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    _configure(playbook, actor, ThresholdForm.read(request.POST), "preload_threshold")
    return done(request, url("gate", playbook), "Threshold saved.")


@playbook_page("manage", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    _configure(playbook, actor, SettingsForm.read(request.POST))
    return done(request, url("gate", playbook), "Gate settings saved.")


@transaction.atomic
def _configure(playbook: Playbook, actor: Actor, form: Form, *stated: str) -> None:
    playbook.lock()
    current = SettingsForm.shown(config.settings_of(playbook))
    with form.labelled_refusals():
        config.configure(playbook, actor, **versions.changes(form, current, stated=stated))


def run_panel(run: Run) -> dict[str, Any] | None:
    if not run.context or "candidates" not in run.context.detail:
        return None
    fetched = run.context.fetches.order_by("pk").values_list("entry__key", flat=True)
    keys = list(fetched[: candidates.MOST])
    return {**explain(run.context), "fetched": list(_titles(run.context, keys).items())}


def explain(context: Context) -> dict[str, Any]:
    """For `gate/candidates.html`."""
    rows = candidates.of_context(context)
    titles = _titles(context, [row["key"] for row in rows])
    rows = [row | {"title": titles[row["key"]]} for row in rows]
    # Withheld entries are shown with the likeliest few, since a reader would wonder why they were left out.
    first = [row for place, row in enumerate(rows) if place < 8 or row["code"] == "withheld"]
    return {
        "gate": context.detail,
        "is_whole": any(row["code"] == "whole" for row in rows),
        "first": first,
        "rest": [row for row in rows if row not in first],
    }


def _titles(context: Context, keys: list[str]) -> dict[str, str]:
    """These entries' headlines, by key."""
    entries = Entry.objects.worded().filter(playbook=context.playbook_id, key__in=keys)
    found = {entry.key: headline(entry, 160) for entry in entries}
    return {key: found.get(key, key) for key in keys}


def _trade_off(
    playbook: Playbook, profile: Profile, report: dict[str, Any], point: dict[str, Any]
) -> dict[str, Any]:
    whole = max(min(snapshots.current(playbook).tokens, playbook.token_budget), 1)
    # The chart draws every fifth hundredth, along with the first step and the chosen one.
    curve = [
        {**step, "saved": max(1 - step["tokens"] / whole, 0)}
        for step in report["curve"]
        if round(step["threshold"] * 100) % 5 == 0 or step in (point, report["curve"][0])
    ]
    named = [
        ("saved", "Tokens saved", "good"),
        ("missed", "Tasks that missed an entry", "bad"),
        ("abstained", "Nothing loaded when nothing applied", "muted"),
    ]
    if report.get("unknown"):
        named[1:2] = [
            ("missed", "Missed an entry, where that is known", "bad"),
            ("missed_at_most", "Missed an entry, at most", "0"),
        ]
    chart = charts.lines(
        "Saving against misses, by threshold",
        [
            Series(name, [(step["threshold"], step[figure]) for step in curve], tone=tone)
            for figure, name, tone in named
            if point.get(figure, 0) is not None
        ],
        x=Axis("Threshold", low=0, high=1),
        y=Axis("Share, replayed on past runs", charts.percent, 0, 1),
        markers=[Marker(point["threshold"], f"{point['threshold']:g}")],
    )
    dollars = economics.saving_a_task(playbook, profile, point["tokens"])
    return {
        "trade_off": chart,
        "point": point,
        "whole": whole,
        "unknown": report.get("unknown"),
        "saving_per_thousand": dollars * 1000,
    }


def _calibration_chart(report: dict[str, Any]) -> str:
    points = [
        Point(b["said"], b["happened"], note=plural(b["count"], "score")) for b in report["calibration"]
    ]
    if not points:
        return ""
    return charts.lines(
        "Calibration of the local scorer",
        [Series("Held-out runs", points), Series("Perfect", [(0, 0), (1, 1)], tone="muted", style="dashed")],
        x=Axis("Probability given", charts.percent, 0, 1),
        y=Axis("Share needed, counted", charts.percent, 0, 1),
    )
