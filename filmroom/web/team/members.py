"""Who has which role, and who is invited."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.accounts import invitations, people
from filmroom.accounts.models import PERSON_ROLES
from filmroom.web.pages import done, paged
from filmroom.web.team.forms import ActiveForm, InviteForm, RoleForm, UninviteForm
from filmroom.web.team.scope import address, admin_page, show
from playbooks.actors import Actor
from playbooks.models import Playbook


@admin_page()
def members(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    context = {
        "page": paged(request, people.listed_for(playbook)),
        "roles": PERSON_ROLES,
        **_invited(playbook),
    }
    return show(request, playbook, "team/people.html", **context)


@admin_page(post=True)
def invite(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    link = invitations.invite(actor=actor, playbook=playbook, **InviteForm.read(request.POST).cleaned_data)
    return render(request, "team/new_invitation.html", {"link": link, **_invited(playbook)})


@admin_page(post=True)
def uninvite(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    invitations.revoke(UninviteForm.read(request.POST).cleaned_data["invitation"], actor, playbook)
    return done(request, address("people", playbook), "The link no longer works.")


@admin_page(post=True)
def set_role(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    sent = RoleForm.read(request.POST).cleaned_data
    message = people.set_role(people.get_member(sent["person"], playbook), sent["role"], actor, playbook)
    still_admin = people.admins(playbook).filter(username=actor.name).exists()
    return done(request, address("people", playbook) if still_admin else "/", message)


@admin_page(post=True)
def set_active(request: HttpRequest, playbook: None, actor: Actor) -> HttpResponse:
    sent = ActiveForm.read(request.POST).cleaned_data
    change = people.reactivate if sent["active"] else people.deactivate
    return done(request, address("people", None), change(people.get_user(sent["person"]), actor))


def _invited(playbook: Playbook | None) -> dict[str, Any]:
    return {
        "invitations": invitations.waiting(playbook),
        "days": invitations.DAYS,
        "here": address("people", playbook),
    }
