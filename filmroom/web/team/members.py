"""Who has which role, and who is invited."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.locks import wait_for_lock
from filmroom.accounts import invitations, people, tokens
from filmroom.accounts.models import PERSON_ROLES
from filmroom.web import versions
from filmroom.web.pages import access_of, done, paged
from filmroom.web.team.forms import ActiveForm, InviteForm, RoleForm, UninviteForm
from filmroom.web.team.scope import address, admin_page, show
from playbooks.actors import Actor
from playbooks.models import Playbook


@admin_page()
def members(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    page = paged(request, people.listed_for(playbook))
    made = tokens.revocable([person.username for person in page], playbook, access_of(request))
    for person in page:
        person.lower_roles = people.lower_roles(person.role)
        person.tokens = [token for token in made if token.author == person.username]
    context = {"page": page, "roles": PERSON_ROLES, **_invited(playbook)}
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
    form = RoleForm.read(request.POST)
    sent = form.cleaned_data
    user = people.get_member(sent["person"], playbook)
    allowed = tokens.revocable([user.username], playbook, access_of(request))
    revoke = [token.pk for token in allowed if token.pk in sent["revoke"]]
    with wait_for_lock(f"role-form:{user.pk}"):
        role = versions.changes(form, {"role": people.role_in(user, playbook)}, stated=["role"])["role"]
        message = people.change_role(user, role, actor, playbook, revoke)
    still_admin = people.admins(playbook).filter(username=actor.name).exists()
    return done(request, address("people", playbook) if still_admin else "/", message)


@admin_page(post=True)
def set_active(request: HttpRequest, playbook: None, actor: Actor) -> HttpResponse:
    sent = ActiveForm.read(request.POST).cleaned_data
    user = people.get_user(sent["person"])
    message = (
        people.reactivate(user, actor) if sent["active"] else people.deactivate(user, actor, sent["revoke"])
    )
    return done(request, address("people", None), message)


def _invited(playbook: Playbook | None) -> dict[str, Any]:
    return {
        "invitations": invitations.waiting(playbook),
        "days": invitations.DAYS,
        "here": address("people", playbook),
    }
