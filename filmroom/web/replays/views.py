from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import llm
from agents.replays import estimates, lifecycle, moments, reports
from agents.replays.models import Comparison, Replay
from filmroom.web.pages import done, paged, playbook_page, url
from filmroom.web.replays import panels
from filmroom.web.replays.forms import CheckForm, EstimateForm, SaveForm
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Playbook

LEAD_UP = 3  # Messages shown before a moment.
LISTED = 20
# These went as they should with the change, which is what a later release must keep.
WORTH_SAVING = (Comparison.Result.FIXED, Comparison.Result.UNCHANGED, Comparison.Result.BROKEN)


@playbook_page("review", post=True)
def check_release(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    number = CheckForm.read(request.POST).cleaned_data["release"]
    return show_panel(request, playbook, lifecycle.check_release(playbook, number, actor))


@playbook_page()
def panel(request: HttpRequest, playbook: Playbook, actor: Actor, replay_id: int) -> HttpResponse:
    return show_panel(request, playbook, lifecycle.get_replay(playbook, replay_id))


def show_panel(request: HttpRequest, playbook: Playbook, replay: Replay) -> HttpResponse:
    if replay.release is not None:
        return render(
            request, "replays/regression.html", {"check": panels.of_release(playbook, replay.release)}
        )
    return render(
        request, panels.PANEL, panels.of_replay(playbook, replay, list(replay.deltas.light().pending()))
    )


@playbook_page("review")
def estimate(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    asked = EstimateForm.read(request.GET).cleaned_data
    if asked["release"]:
        count = lifecycle.saved_moments(playbook).count()
    else:
        count = estimates.count_moments(
            playbook, list(playbook.deltas.light().filter(pk__in=asked["deltas"]))
        )
    missing = llm.what_is_missing(playbook, "judge", "generator")
    dollars = None if missing else estimates.estimate(playbook, count, lifecycle.SAMPLES)
    return render(request, "replays/estimate.html", {"count": count, "missing": missing, "dollars": dollars})


@playbook_page(tab="releases")
def overview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    recent = playbook.replays.order_by("-pk")[:LISTED]
    context = {
        "reports": reports.reports_of(list(recent)),
        "page": paged(request, reports.list_saved(playbook)),
    }
    return render(request, "replays/list.html", context)


@playbook_page(tab="releases")
def detail(request: HttpRequest, playbook: Playbook, actor: Actor, replay_id: int) -> HttpResponse:
    replay = lifecycle.get_replay(playbook, replay_id)
    comparisons = reports.comparisons_of(replay)
    unsaved = [
        each.moment for each in comparisons if each.result in WORTH_SAVING and not each.moment.is_saved
    ]
    page = paged(request, comparisons, LISTED * 2)
    context = {
        **panels.of_replay(playbook, replay, []),
        "replay": replay,
        "deltas": replay.deltas.light().order_by("pk")[:LISTED],
        "page": page,
        "shown": [_shown(comparison) for comparison in page],
        "unsaved": [moment.pk for moment in unsaved],
    }
    return render(request, "replays/replay.html", context)


def _shown(comparison: Comparison) -> dict[str, Any]:
    moment, steps = comparison.moment, comparison.steps.all()
    messages = moment.transcript.messages
    sides = [
        reports.fold_equal([step for step in steps if step.has_change == side]) for side in (False, True)
    ]
    try:
        index = moments.locate(moment)
    except Conflict:
        return {"comparison": comparison, "index": moment.index, "sides": sides}
    return {
        "comparison": comparison,
        "index": index,
        "lead_up": [(i, messages[i]) for i in range(index)[-LEAD_UP:] if messages[i]["role"] != "system"],
        "recorded": moments.step_at(messages, index),
        "sides": sides,
    }


@playbook_page("review", post=True)
def cancel(request: HttpRequest, playbook: Playbook, actor: Actor, replay_id: int) -> HttpResponse:
    lifecycle.cancel(lifecycle.get_replay(playbook, replay_id), actor)
    return done(request, url("replay", playbook, replay_id), "The replay is cancelled.")


@playbook_page("review", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = SaveForm.read(request.POST).cleaned_data
    lifecycle.set_saved(playbook, sent["moments"], not sent["remove"], actor)
    back = url("replay", playbook, sent["replay"]) if sent["replay"] else url("replays", playbook)
    said = "Taken out of the regression set." if sent["remove"] else "Saved to the regression set."
    return done(request, back, said)
