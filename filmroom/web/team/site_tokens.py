"""Every API token of the site."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.accounts import tokens
from filmroom.web.pages import access_of, done
from filmroom.web.team.forms import SiteTokenForm
from filmroom.web.team.scope import address, admin_page, show
from playbooks import catalog
from playbooks.actors import ROLES, Actor


@admin_page()
def token_list(request: HttpRequest, playbook: None, actor: Actor) -> HttpResponse:
    choices = access_of(request).playbooks().only("slug", "name")
    return show(request, None, "team/tokens.html", tokens=tokens.listed(), roles=list(ROLES), choices=choices)


@admin_page(post=True)
def create(request: HttpRequest, playbook: None, actor: Actor) -> HttpResponse:
    sent = SiteTokenForm.read(request.POST).cleaned_data
    playbooks = [catalog.get_playbook(slug) for slug in sent["playbooks"]]
    secret = tokens.create_token(sent["name"], sent["role"], actor, playbooks, sent["days"])
    return render(request, "team/new_token.html", {"secret": secret, "listed": tokens.listed()})


@admin_page(post=True)
def revoke(request: HttpRequest, playbook: None, actor: Actor, token_id: int) -> HttpResponse:
    token = tokens.get_token(token_id)
    tokens.revoke(token, actor)
    return done(request, address("tokens", None), f"Revoked the {token}.")
