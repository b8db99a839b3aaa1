"""Who has which role, and who is invited."""

from typing import Any

from django.db.models import OuterRef, Q, Subquery
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.accounts import invitations, people
from filmroom.accounts.models import PERSON_ROLES, Membership
from filmroom.web.pages import done, integer, paged, text
from filmroom.web.team.scope import address, admin_page, show
from playbooks.actors import Actor
from playbooks.errors import NotFound
from playbooks.models import Playbook


@admin_page()
def members(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    held = Membership.objects.filter(user=OuterRef("pk")).values("role")
    shown = people.listed().annotate(
        role=Subquery(held.filter(playbook=playbook)), site_role=Subquery(held.filter(playbook=None))
    )
    if playbook:
        shown = shown.filter(Q(role__isnull=False) | Q(site_role__isnull=False), is_active=True)
    context = {"page": paged(request, shown), "roles": PERSON_ROLES, **_invited(playbook)}
    return show(request, playbook, "team/people.html", **context)


@admin_page(post=True)
def invite(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    link = invitations.invite(text(request.POST, "role"), actor, playbook, text(request.POST, "note"))
    return render(request, "team/new_invitation.html", {"link": link, **_invited(playbook)})


@admin_page(post=True)
def uninvite(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    invitations.revoke(integer(request.POST.get("invitation"), "invitation"), actor, playbook)
    return done(request, address("people", playbook), "The link no longer works.")


@admin_page(post=True)
def set_role(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    name = text(request.POST, "person")
    # A playbook's admin reaches others by invitation, and cannot probe for usernames.
    known = Membership.objects.filter(Q(playbook=playbook) | Q(playbook=None), user__username=name)
    if playbook and not known.exists():
        raise NotFound(f"{name} has no role in {playbook.name}. Send them an invitation.")
    user = people.get_user(name)
    said = people.set_role(user, text(request.POST, "role") or None, actor, playbook)
    still_admin = people.admins(playbook).filter(username=actor.name).exists()
    return done(request, address("people", playbook) if still_admin else "/", said)


@admin_page(post=True)
def set_active(request: HttpRequest, playbook: None, actor: Actor) -> HttpResponse:
    change = people.reactivate if text(request.POST, "active") else people.deactivate
    said = change(people.get_user(text(request.POST, "person")), actor)
    return done(request, address("people", None), said)


def _invited(playbook: Playbook | None) -> dict[str, Any]:
    return {
        "invitations": invitations.waiting(playbook),
        "days": invitations.DAYS,
        "here": address("people", playbook),
    }
