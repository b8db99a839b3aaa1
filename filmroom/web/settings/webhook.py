"""The webhook's page under Settings."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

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
    hook = Webhook.objects.filter(playbook=playbook).first() or Webhook()
    return render(request, "settings/webhook.html", {"pages": PAGES, "hook": hook})


@playbook_page("manage", post=True)
def save(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    sent = WebhookForm.read(request.POST).cleaned_data
    setup.save(playbook, actor=actor, site_url=site_url(request), **sent)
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
    setup.remove(playbook, actor)
    return done(request, url("webhook", playbook), "Removed the webhook.")
