"""The inbox's queue. A row is one decision: a delta, a group of look-alikes, or a whole batch."""

from django.db.models import Count, Q, QuerySet

from playbooks.models import Delta


def count_decisions(deltas: QuerySet[Delta]) -> int:
    counts = deltas.aggregate(
        single=Count("pk", filter=Q(batch=None, group=None)),
        groups=Count("group", distinct=True, filter=Q(batch=None)),
        batches=Count("batch", distinct=True),
    )
    return sum(counts.values())
