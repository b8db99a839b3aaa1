"""The rollout page: what promoting a release would change, and how a canary is doing."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web.pages import done, paged, playbook_page, url
from filmroom.web.releases.forms import PromoteForm, RolloutForm
from filmroom.web.releases.reasons import add_reasons
from filmroom.web.replays import panels
from playbooks.actors import Actor
from playbooks.models import Canary, Playbook
from playbooks.review import releases
from playbooks.rollout import canaries, promotions, reports

LISTED_MOVES = 10


@playbook_page(tab="releases")
def overview(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    canary = canaries.check(playbook)
    old, new = playbook.production, RolloutForm.read(request.GET).cleaned_data["release"]
    if new is None:
        new = canary.release if canary and canary.is_running else playbook.release
    elif new:  # 0 stands for the empty playbook before the first release.
        releases.get_release(playbook, new)
    page = paged(request, releases.reworded_between(playbook, old, new))
    page.object_list = releases.changes_between(playbook, old, new, only=list(page))
    add_reasons(playbook, page, old, new)
    halted = playbook.canaries.filter(status=Canary.Status.HALTED, release__gt=old, release__lte=new)
    earlier = playbook.promotions.filter(release__lt=old).order_by("-pk")
    context = {
        "canary": canary,
        "comparisons": _titled(canary) if canary else [],
        "state": promotions.describe_state(playbook),
        "number": new,
        "page": page,
        "new_order": reports.find_new_order(playbook, old, new),
        "check": panels.of_release(playbook, new),
        "halted": halted.order_by("pk").last(),
        "previous": earlier.values_list("release", flat=True).first(),
        "outcomes": reports.count_outcomes(playbook, new),
        "moves": playbook.events.filter(action__in=["promote", "canary", "halt"]).order_by("-pk")[
            :LISTED_MOVES
        ],
    }
    return render(request, "releases/rollout.html", context)


@playbook_page("promote", post=True)
def promote(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = PromoteForm.read(request.POST)
    promotions.promote(
        playbook, form.cleaned_data["release"], actor, form.share(), saw=form.cleaned_data["saw"]
    )
    return done(request, url("rollout", playbook), f"Done: {promotions.describe_state(playbook)}.")


def _titled(canary: Canary) -> list[tuple[Any, Any]]:
    """Each comparison with its problem, if it is about one."""
    results = canaries.results_of(canary)
    problems = canary.playbook.problems.in_bulk([result.problem for result in results if result.problem])
    return [(result, problems.get(result.problem or 0)) for result in results]
