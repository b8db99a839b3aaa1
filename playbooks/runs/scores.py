"""Outcomes that came as a score alone. The playbook's `success_score` says which are successes."""

from django.db import transaction
from django.db.models import F, Q, QuerySet

from playbooks import jobs
from playbooks.models import Playbook, Run, Support
from playbooks.review import support

AT_ONCE = 1000  # Runs. Reviewers and incoming runs get the playbook's lock in between.


def is_success(playbook: Playbook, score: float) -> bool | None:
    return None if playbook.success_score is None else score >= playbook.success_score


def apply_setting(playbook: Playbook) -> None:
    """Call this when `success_score` has changed. Upkeep does any further batches, and the stored sums."""
    if _rejudge_batch(playbook):
        jobs.enqueue("upkeep", playbook)


def rejudge(playbook: Playbook) -> int:
    """Bring every such outcome in line with the setting. Returns how many changed.

    None is reflected on again, since trying a few values would then pay for every run a few times.
    """
    changed = 0
    while count := _rejudge_batch(playbook):
        changed += count
    return changed


@transaction.atomic
def _rejudge_batch(playbook: Playbook) -> int:
    playbook.lock()
    rows = _outdated(playbook).order_by("-started_at").values_list("pk", flat=True)
    ids = list(rows[:AT_ONCE])
    runs = Run.objects.filter(pk__in=ids)
    if playbook.success_score is None:
        runs.update(success=None, source="")
    else:
        runs.update(success=Q(score__gte=playbook.success_score), source=F("score_source"))
    support.recount(set(Support.objects.filter(run__in=ids).values_list("holder_id", flat=True)))
    return len(ids)


def _outdated(playbook: Playbook) -> QuerySet[Run]:
    scored = playbook.runs.exclude(score_source="")
    if playbook.success_score is None:
        return scored.exclude(success=None)
    passes = Q(score__gte=playbook.success_score)
    return scored.filter(Q(success=None) | Q(success=False) & passes | Q(success=True) & ~passes)
