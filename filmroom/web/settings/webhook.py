"""The webhook's page under Settings."""

from contextlib import AbstractContextManager

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.locks import wait_for_lock
from filmroom.web import versions
from filmroom.web.forms import Form
from filmroom.web.frame import site_url
from filmroom.web.pages import done, playbook_page, url
from filmroom.web.settings.forms import WebhookForm
from filmroom.web.settings.views import PAGES
from playbooks.actors import Actor
from playbooks.models import Playbook
from playbooks.webhooks import delivery, setup
from playbooks.webhooks.models import Webhook


@playbook_page("manage", tab="settings")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    hook = _find_webhook(playbook)
    context = {"pages": PAGES, "hook": hook, "shown": WebhookForm.shown(hook)}
    return render(request, "settings/webhook.html", context)


@playbook_page("manage", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = WebhookForm.read(request.POST)
    with _wait_for_turn(playbook):
        current = WebhookForm.shown(_find_webhook(playbook))
        # Where the webhook was removed meanwhile, saving would bring it back.
        changed = versions.changes(form, current, stated=[] if current["url"] else list(current))
        setup.save(playbook, actor=actor, site_url=site_url(request), **current | changed)
    return done(request, url("webhook", playbook), "Saved.")


@playbook_page("manage", post=True)
def send_test(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    delivery.send_test(setup.get_webhook(playbook), actor)
    return render(request, "settings/webhook_delivery.html", {"hook": setup.get_webhook(playbook)})


@playbook_page("manage", post=True)
def renew(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    setup.renew_secret(playbook, actor)
    return done(request, url("webhook", playbook), "The secret is replaced. Give the receiver the new one.")


@playbook_page("manage", post=True)
def remove(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    with _wait_for_turn(playbook):
        versions.require_unchanged(Form(request.POST), {"address": setup.get_webhook(playbook).url})
        setup.remove(playbook, actor)
    return done(request, url("webhook", playbook), "Removed the webhook.")


def _find_webhook(playbook: Playbook) -> Webhook:
    return Webhook.objects.filter(playbook=playbook).first() or Webhook()


def _wait_for_turn(playbook: Playbook) -> AbstractContextManager[None]:
    """Not the playbook's lock, because saving looks the address up, which can be slow."""
    return wait_for_lock(f"webhook-form:{playbook.pk}")
