"""Finding what is news. A sweep looks for it, so proposing and publishing need not know of webhooks."""

import uuid
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, F, Max, Min, OuterRef, Q, QuerySet
from django.utils import timezone

from playbooks import jobs
from playbooks.models import Canary, Delta, Playbook, Problem, Promotion
from playbooks.webhooks import messages
from playbooks.webhooks.models import Webhook

GATHER = timedelta(seconds=30)  # A new delta waits this long: others follow, and repeats are folded.
BETWEEN_RELEASES = timedelta(minutes=1)  # A reviewer at work publishes one with each key press.


def schedule() -> None:
    """Called by the workers' sweep."""
    unannounced = Delta.objects.pending().filter(playbook=OuterRef("playbook"), pk__gt=OuterRef("last_delta"))
    news = Q(Exists(unannounced), on_deltas=True)
    news |= Q(on_releases=True, playbook__release__gt=F("last_release"))
    news |= Q(Exists(_untold_returns().filter(playbook=OuterRef("playbook"))))
    news |= Q(Exists(_untold_halts().filter(playbook=OuterRef("playbook"))))
    for pk in Webhook.objects.filter(news, playbook__parent=None).values_list("pk", flat=True):
        # The mark moves and the job is recorded together, so each piece of news is queued exactly once.
        with transaction.atomic():
            if hook := Webhook.objects.select_for_update(skip_locked=True).filter(pk=pk).first():
                alarms = [*_about_halts(hook), *_about_returns(hook)]
                for body in filter(None, (*alarms, _about_releases(hook), _about_deltas(hook))):
                    _queue(hook, body)
                    hook.save()


def announce_move(promotion: Promotion, previous: int, **_: Any) -> None:
    """This waits for no sweep and is never gathered, since a cache or a deployment may follow production."""
    if hook := Webhook.objects.filter(playbook=promotion.playbook, on_releases=True).first():
        _queue(hook, messages.moved(hook, promotion, previous))


def forget_deltas(playbook: Playbook, ids: list[int]) -> None:
    """Delete the messages that quote erased deltas, whether or not they have been sent."""
    stored = playbook.jobs.filter(kind="webhook", args__body__type="deltas.waiting")
    listed = stored.values_list("pk", "args__body__data__deltas")
    stored.filter(pk__in=[pk for pk, deltas in listed if any(each["id"] in ids for each in deltas)]).delete()


def _queue(hook: Webhook, body: dict[str, Any]) -> None:
    jobs.enqueue("webhook", hook.playbook, args={"id": f"msg_{uuid.uuid4().hex}", "body": body})


def _untold_returns() -> QuerySet[Problem]:
    """A webhook that is set up later is not told of old ones."""
    return Problem.objects.filter(is_return_told=False, returned_at__gt=timezone.now() - timedelta(days=1))


def _untold_halts() -> QuerySet[Canary]:
    return Canary.objects.filter(is_halt_told=False, ended_at__gt=timezone.now() - timedelta(days=1))


def _about_halts(hook: Webhook) -> list[dict[str, Any]]:
    halted = list(_untold_halts().filter(playbook=hook.playbook))
    Canary.objects.filter(pk__in=[canary.pk for canary in halted]).update(is_halt_told=True)
    return [messages.halted(hook, canary) for canary in halted]


def _about_returns(hook: Webhook) -> list[dict[str, Any]]:
    problems = list(_untold_returns().filter(playbook=hook.playbook).select_for_update(skip_locked=True))
    Problem.objects.filter(pk__in=[problem.pk for problem in problems]).update(is_return_told=True)
    return [messages.returned(hook, problem) for problem in problems]


def _about_releases(hook: Webhook) -> dict[str, Any] | None:
    now = timezone.now()
    if not hook.on_releases or (hook.releases_told_at and now < hook.releases_told_at + BETWEEN_RELEASES):
        return None
    newest = list(
        hook.playbook.releases.filter(number__gt=hook.last_release).order_by("-number")[: messages.LISTED]
    )
    if not newest:
        return None
    count = newest[0].number - hook.last_release
    hook.last_release, hook.releases_told_at = newest[0].number, now
    return messages.published(hook, count, newest)


def _about_deltas(hook: Webhook) -> dict[str, Any] | None:
    now, quiet = timezone.now(), timedelta(minutes=hook.quiet_minutes)
    if not hook.on_deltas or (hook.deltas_told_at and now < hook.deltas_told_at + quiet):
        return None
    pending = hook.playbook.deltas.pending()
    unannounced = pending.filter(pk__gt=hook.last_delta)
    found = unannounced.aggregate(count=Count("pk"), last=Max("pk"), since=Min("created_at"))
    if not found["count"] or now < found["since"] + GATHER:
        return None
    first = list(unannounced.filter(pk__lte=found["last"]).light().order_by("-rank", "pk")[: messages.LISTED])
    hook.last_delta, hook.deltas_told_at = found["last"], now
    return messages.waiting(hook, found["count"], pending.count(), first)
