"""Deleting old transcripts and contexts. Counters and effects rest on evidence rows, which stay.

A run's age counts from its arrival, so that imported history is not deleted before anyone has read it.
"""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F, QuerySet
from django.utils import timezone

from playbooks.models import Context, Playbook, Run, Transcript

AT_ONCE = 200  # Rows. Reviewers and incoming runs get the playbook's lock in between.
LONGEST_DAYS = 36_500  # Far larger settings would overflow a date.
UNREAD = "Its transcript expired before it was reflected on."


def expire(playbook: Playbook) -> dict[str, int]:
    """Returns how many of each were deleted."""
    unreported = playbook.contexts.filter(runs=None, turns=None)
    expired = [unreported.filter(created_at__lt=_ago(settings.FILMROOM_CONTEXT_DAYS))]
    deleted = {"transcripts": 0, "contexts": 0}
    if playbook.retention_days:
        cutoff = _ago(playbook.retention_days)
        expired.append(playbook.contexts.filter(created_at__lt=cutoff))
        for ids in _batches(playbook.runs.filter(created_at__lt=cutoff, transcript__isnull=False)):
            deleted["transcripts"] += _drop_transcripts(playbook, ids)
    for contexts in expired:
        for ids in _batches(contexts):
            Context.objects.filter(pk__in=ids).only("pk").delete()
            deleted["contexts"] += len(ids)
    return deleted


@transaction.atomic
def _drop_transcripts(playbook: Playbook, ids: list[int]) -> int:
    playbook.lock()
    # A turn that is being added holds its transcript and waits for the playbook. The next batch gets it.
    free = Transcript.objects.filter(run__in=ids).select_for_update(skip_locked=True)
    ids = list(free.values_list("pk", flat=True))
    # With no model, or a broken one, runs wait for ever. That must not put off their expiry.
    unread = [Run.Status.QUEUED, Run.Status.REFLECTING, Run.Status.FAILED]
    Run.objects.filter(pk__in=ids, status__in=unread).update(
        status=Run.Status.SKIPPED, error=UNREAD, version=F("version") + 1
    )
    Run.objects.filter(pk__in=ids).exclude(user="").update(user="")
    return Transcript.objects.filter(run__in=ids).only("pk").delete()[0]


def _batches(rows: QuerySet[Any]) -> Iterator[list[Any]]:
    while ids := list(rows.values_list("pk", flat=True)[:AT_ONCE]):
        yield ids


def _ago(days: int) -> datetime:
    return timezone.now() - timedelta(min(days, LONGEST_DAYS))
