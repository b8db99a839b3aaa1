"""Releases: history, comparison, rollback, reversing one change, and download."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from filmroom.web.forms import ConfirmForm
from filmroom.web.pages import done, paged, playbook_page, url
from filmroom.web.releases.forms import CompareForm, DownloadForm, RollbackForm
from filmroom.web.releases.reasons import add_reasons
from playbooks.actors import Actor
from playbooks.models import Playbook
from playbooks.review import releases, reversals
from playbooks.rollout import reports
from playbooks.transfer import exports


@playbook_page(tab="releases")
def history(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return render(
        request, "releases/list.html", {"page": paged(request, playbook.releases.order_by("-number"))}
    )


@playbook_page(tab="releases")
def release(request: HttpRequest, playbook: Playbook, actor: Actor, number: int) -> HttpResponse:
    release = releases.get_release(playbook, number)
    changes = release.changes.select_related("entry", "before", "after").order_by("pk")
    page = paged(request, changes)
    add_reasons(playbook, page, number - 1, number, only_fixes=True)
    context = {
        "release": release,
        "page": page,
        "reversible": reversals.find_reversible(page),
        "formats": exports.FORMATS,
        "outcomes": reports.count_outcomes(playbook, number),
        "canary": playbook.canaries.filter(release=number).order_by("pk").last(),
        "problems": reports.count_problems(playbook, number),
    }
    return render(request, "releases/release.html", context)


@playbook_page(tab="releases")
def compare(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    asked = CompareForm.read(request.GET).cleaned_data
    old, new = asked["from"], asked["to"]
    for number in (old, new):
        if number:  # 0 stands for the empty playbook before the first release.
            releases.get_release(playbook, number)
    page = paged(request, releases.reworded_between(playbook, old, new))
    page.object_list = releases.changes_between(playbook, old, new, only=list(page))
    return render(request, "releases/compare.html", {"old": old, "new": new, "page": page})


@playbook_page("review")
def rollback_preview(request: HttpRequest, playbook: Playbook, actor: Actor, number: int) -> HttpResponse:
    release = releases.get_release(playbook, number)
    changes = releases.changes_between(playbook, playbook.release, number)
    context = {"release": release, "changes": changes[:100], "total": len(changes)}
    return render(
        request, "releases/rollback.html", {**context, "impact": releases.assess(playbook, changes)}
    )


@playbook_page("review", post=True)
def rollback(request: HttpRequest, playbook: Playbook, actor: Actor, number: int) -> HttpResponse:
    sent = RollbackForm.read(request.POST).cleaned_data
    made = releases.rollback(playbook, number, actor, confirm=sent["confirm"], saw=sent["saw"])
    return done(
        request, url("release", playbook, made.number), f"Release {made.number} restores release {number}."
    )


@playbook_page("review", post=True)
def take_back(request: HttpRequest, playbook: Playbook, actor: Actor, number: int, key: str) -> HttpResponse:
    confirm = ConfirmForm.read(request.POST).cleaned_data["confirm"]
    delta = reversals.take_back(playbook, number, key, actor, confirm=confirm)
    if delta.is_undecided:
        waiting = "The entry has changed since. Approve this proposal to take the lesson back."
        return done(request, url("inbox", playbook, delta=delta.pk), waiting)
    said = f"Release {playbook.release} takes the lesson back, and its proposal is rejected."
    return done(request, url("entry", playbook, key), said)


@playbook_page("review", post=True)
def restore(request: HttpRequest, playbook: Playbook, actor: Actor, number: int, key: str) -> HttpResponse:
    made = reversals.restore(playbook, number, key, actor)
    return done(request, url("entry", playbook, key), f"Release {made.number} restores this entry.")


@playbook_page()
def download(request: HttpRequest, playbook: Playbook, actor: Actor, number: int) -> HttpResponse:
    file = exports.export(playbook, DownloadForm.read(request.GET).cleaned_data["format"], number)
    headers = {"Content-Disposition": content_disposition_header(True, file.name)}
    return HttpResponse(file.data, content_type=file.content_type, headers=headers)
