"""The runs behind each delta, and the rank they give it. Callers hold the playbook's lock."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from django.db.models import Count, Q

from playbooks import audit
from playbooks.actors import UPKEEP
from playbooks.models import VERIFIED, Delta, Origin, Playbook, Run, Status, Support
from playbooks.review import staleness
from playbooks.text import plural

RETURN_FLOOR = 3  # A rejected lesson needs at least this many new runs to return.


def surviving_delta(delta: Delta) -> Delta:
    while delta.merged_into is not None:
        delta = delta.merged_into
    return delta


def add(delta: Delta, runs: Mapping[Run, Sequence[int]], *, by_person: bool = False) -> Delta:
    """Add runs, each with the messages that show the lesson. Returns the delta that they count for."""
    survivor = surviving_delta(delta)
    rows = [
        Support(delta=delta, holder=survivor, run=run, lines=sorted(set(lines)), by_person=by_person)
        for run, lines in runs.items()
    ]
    if rows:
        Support.objects.bulk_create(rows, ignore_conflicts=True)
        recount([survivor.pk])
        survivor.refresh_from_db()
        reconsider(survivor)
    return survivor


def withdraw(run: Run) -> list[int]:
    """Take back a run's support for undecided deltas, ahead of a new reflection. Returns those deltas."""
    rows = run.supports.filter(by_person=False, holder__status__in=[Status.PENDING, Status.STALE])
    delta_ids = list(rows.values_list("holder_id", flat=True))
    rows.delete()
    recount(delta_ids)
    return delta_ids


def clear_unsupported(delta_ids: Collection[int]) -> None:
    """Clear away the Curator's deltas that no run supports any more, unless a person has worked on them."""
    untouched = Delta.objects.undecided().filter(origin=Origin.CURATOR, editor="", comments=None)
    orphans = untouched.filter(pk__in=delta_ids, support=0)
    # A repeat that came from elsewhere and was folded into one would vanish with it.
    orphans = orphans.exclude(parts__origin__in=[origin for origin in Origin if origin != Origin.CURATOR])
    orphans.update(status=Status.DELETED, reason="A new reflection on its run no longer supports it.")


def reassign(deltas: Iterable[Delta]) -> None:
    """After a merge or a split, count the runs of these deltas and their parts for the surviving delta."""
    touched: set[int] = set()
    for delta in deltas:
        rows = Support.objects.filter(delta__in=with_parts(delta))
        survivor = surviving_delta(delta)
        touched |= {survivor.pk, *rows.values_list("holder_id", flat=True)}
        rows.update(holder=survivor)
    recount(touched)


def lock_if_supported(playbook: Playbook, delta_ids: Collection[int]) -> None:
    """Before changing deltas under the review lock alone: an arriving outcome recounts those with runs."""
    if delta_ids and Support.objects.filter(holder__in=delta_ids).exists():
        playbook.lock_runs()


def recount(delta_ids: Collection[int]) -> None:
    verified = Q(run__source__in=VERIFIED)
    failed = Q(run__success=False)
    conditions = {
        "all": Q(),
        "verified": verified,
        "failures": failed,
        "verified_failures": verified & failed,
    }
    rows = Support.objects.filter(holder__in=delta_ids).values("holder_id")
    counted = rows.annotate(**{name: Count("run", distinct=True, filter=q) for name, q in conditions.items()})
    counts: dict[int, Any] = {row["holder_id"]: row for row in counted}
    for pk in set(delta_ids):
        n = counts.get(pk) or dict.fromkeys(conditions, 0)
        # A verified run counts once and a verified failure twice; any other run counts a quarter.
        rank = n["verified"] + n["verified_failures"] + (n["all"] - n["verified"]) / 4
        Delta.objects.filter(pk=pk).update(
            support=n["all"], verified=n["verified"], failures=n["failures"], rank=rank
        )


def reconsider(delta: Delta) -> None:
    """A rejected lesson returns once its support has doubled, and grown by at least RETURN_FLOOR runs."""
    if delta.status != Status.REJECTED or delta.decision is None:
        return
    earlier = delta.held_support.filter(created_at__lte=delta.decision.created_at)
    known = earlier.values("run").distinct().count()
    new = delta.support - known
    if new < max(RETURN_FLOOR, known):
        return
    why = f" ({delta.reason})" if delta.reason else ""
    text = f"{delta.decision.actor} rejected this{why}. It is back with {plural(new, 'new run')} behind it."
    delta.marks = [
        *(mark for mark in delta.marks if mark["kind"] != "returned"),
        {"kind": "returned", "text": text},
    ]
    delta.status = Status.STALE if delta.targets else Status.PENDING
    delta.decision = None
    delta.save(update_fields=["marks", "status", "decision"])
    staleness.refresh(delta.playbook, delta.targets)
    delta.refresh_from_db(fields=["status"])
    audit.record(delta.playbook, UPKEEP, "return", f"Returned {delta} to the inbox with new support")


def with_parts(delta: Delta) -> list[int]:
    """The ids of a delta, of the deltas merged into it, of those merged into them, and so on."""
    ids, parts = [], [delta.pk]
    while parts:
        ids += parts
        parts = list(Delta.objects.filter(merged_into__in=parts).values_list("pk", flat=True))
    return ids
