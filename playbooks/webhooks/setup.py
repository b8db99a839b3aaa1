"""Setting up a playbook's webhook."""

import base64
import secrets

from django.db import transaction
from django.db.models import Max

from playbooks import audit, outbound
from playbooks.actors import Actor
from playbooks.errors import Invalid, NotFound
from playbooks.models import Job, Playbook
from playbooks.webhooks.delivery import SECRET_PREFIX
from playbooks.webhooks.models import Webhook

MAX_QUIET_MINUTES = 7 * 24 * 60


def get_webhook(playbook: Playbook) -> Webhook:
    hook = Webhook.objects.filter(playbook=playbook).first()
    if hook is None:
        raise NotFound("This playbook has no webhook. Save one first.")
    return hook


def save(
    playbook: Playbook,
    url: str,
    actor: Actor,
    *,
    site_url: str,
    on_deltas: bool = True,
    on_releases: bool = True,
    quiet_minutes: int = 15,
) -> Webhook:
    actor.require("manage")
    if playbook.parent_id:
        raise Invalid("An experiment's private copy announces nothing.")
    if not 1 <= quiet_minutes <= MAX_QUIET_MINUTES:
        raise Invalid(f"The time between messages is from 1 to {MAX_QUIET_MINUTES:,} minutes.")
    outbound.check_url(url)
    with transaction.atomic():
        playbook.lock()
        hook = Webhook.objects.select_for_update().filter(playbook=playbook).first()
        hook = hook or Webhook(playbook=playbook, secret=_new_secret(), on_deltas=False, on_releases=False)
        # What happened while an announcement was switched off is never announced.
        if not hook.on_deltas:
            hook.last_delta = playbook.deltas.aggregate(last=Max("pk"))["last"] or 0
        if not hook.on_releases:
            hook.last_release = playbook.release
        if hook.url != url:
            hook.tried_at = None
        hook.url, hook.site_url, hook.quiet_minutes = url, site_url, quiet_minutes
        hook.on_deltas, hook.on_releases = on_deltas, on_releases
        hook.save()
        audit.record(playbook, actor, "webhook", f"Set the webhook to an address at {hook}")
    return hook


@transaction.atomic
def renew_secret(playbook: Playbook, actor: Actor) -> None:
    actor.require("manage")
    Webhook.objects.filter(pk=get_webhook(playbook).pk).update(secret=_new_secret())
    audit.record(playbook, actor, "webhook", "Replaced the webhook's secret")


@transaction.atomic
def remove(playbook: Playbook, actor: Actor) -> None:
    actor.require("manage")
    get_webhook(playbook).delete()
    playbook.jobs.filter(kind="webhook", status=Job.Status.QUEUED).delete()
    audit.record(playbook, actor, "webhook", "Removed the webhook")


def _new_secret() -> str:
    return SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
