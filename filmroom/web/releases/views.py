"""Releases: history, comparison, rollback and download."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.http import content_disposition_header

from filmroom.web.pages import confirmed, done, integer, paged, playbook_page, text, url
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Playbook
from playbooks.review import releases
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
    context = {"release": release, "page": paged(request, changes), "formats": exports.FORMATS}
    return render(request, "releases/release.html", context)


@playbook_page(tab="releases")
def compare(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    old, new = (integer(request.GET.get(name), name) for name in ("from", "to"))
    for number in filter(None, (old, new)):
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
    if text(request.POST, "saw") != str(playbook.release):
        raise Conflict(f"Release {playbook.release} was published after this preview. Open it again.")
    made = releases.rollback(playbook, number, actor, confirm=confirmed(request))
    return done(
        request, url("release", playbook, made.number), f"Release {made.number} restores release {number}."
    )


@playbook_page()
def download(request: HttpRequest, playbook: Playbook, actor: Actor, number: int) -> HttpResponse:
    file = exports.export(playbook, text(request.GET, "format", "ace"), number)
    headers = {"Content-Disposition": content_disposition_header(True, file.name)}
    return HttpResponse(file.data, content_type=file.content_type, headers=headers)
