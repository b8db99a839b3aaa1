"""Turning a playbook file into a batch of deltas: only what the file has changed."""

import hashlib
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, F, Max, Sum

from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.formats import Outline
from playbooks.limits import clean
from playbooks.models import Batch, Delta, Origin, Playbook, Release, Status
from playbooks.review import decisions, support
from playbooks.text import plural
from playbooks.transfer import restore
from playbooks.transfer.plans import ImportPlan, Options, plan_import

TRIES_WITHOUT_LOCK = 3


@dataclass(frozen=True)
class Imported:
    plan: ImportPlan
    batch: Batch | None
    release: Release | None
    restored: bool = False  # An archive, with its history.
    note: str = ""

    @property
    def warnings(self) -> list[str]:
        return [*self.plan.warnings, *filter(None, [self.note])]

    def __str__(self) -> str:
        if self.restored:
            return f"restored whole, with {plural(self.release.number if self.release else 0, 'release')}"
        return str(self.plan)


def name_source(name: str, data: bytes) -> str:
    """Unnamed files must not pass for later versions of each other, which would propose removals."""
    return name or f"file {hashlib.sha256(data).hexdigest()[:8]}"


@transaction.atomic
def import_outline(
    playbook: Playbook,
    outline: Outline,
    name: str,
    actor: Actor,
    *,
    approve: bool = False,
    confirm: bool = False,
    whole: bool = False,
    options: Options | None = None,
    seen: str = "",
) -> Imported:
    """Propose what the file has changed, and with `approve` publish all of it that is not disputed.

    With `approve`, an archive is restored with its history where that is allowed. With `whole`, it is
    restored or refused. `seen` is the fingerprint of the plan that a preview showed.
    """
    actor.require("review")
    name = clean(name)[:300]
    note = ""
    if outline.archive:
        playbook.refresh_from_db()
        refusal = restore.obstacle(playbook, actor)
        if options and options.pin:
            refusal = refusal or Conflict(
                "An archive that is restored keeps its own pins, so this one was not."
            )
        if whole or (approve and not refusal):
            restore.restore(playbook, outline.archive, name, actor)
            return Imported(ImportPlan(), None, playbook.releases.order_by("number").last(), restored=True)
        if refusal:
            note = f"{refusal} Only the differences from its live entries were taken."
        else:
            note = (
                "Only the archive's live entries were proposed. Restoring its history and settings makes its "
                "newest release live, so for that, import it with approval before anything else is published."
            )
    plan = _plan_and_lock(playbook, outline, name, options)
    if seen and seen != plan.fingerprint:
        raise Conflict(
            "The playbook has changed since this preview. Reload it to see what would be proposed."
        )
    batch = _save(playbook, plan, name, actor)
    if batch and (plan.disputed or not approve):
        jobs.refine_soon(playbook)
    release = None
    disputed = {delta.pk for delta in plan.disputed}
    if approve and (ids := [pk for pk in plan.delta_ids if pk not in disputed]):
        release = decisions.approve_locked(playbook, ids, actor, confirm=confirm)
    playbook.lock_runs()
    playbook.save(update_fields=["sections", "next_key"])
    return Imported(plan, batch, release, note=note)


def _plan_and_lock(playbook: Playbook, outline: Outline, name: str, options: Options | None) -> ImportPlan:
    """Planning reads every earlier import, so it is done before the lock is taken, and again if need be."""
    for _ in range(TRIES_WITHOUT_LOCK):
        playbook.refresh_from_db()
        basis = _basis(playbook)
        plan = plan_import(playbook, outline, name, options)
        with transaction.atomic():
            playbook.lock_review()
            if _basis(playbook) == basis:
                return plan
            transaction.set_rollback(True)  # Going back to the savepoint lets go of the lock.
    playbook.lock_review()  # Otherwise a playbook that never stops changing could not be imported into.
    return plan_import(playbook, outline, name, options)


def _basis(playbook: Playbook) -> tuple[object, ...]:
    """This differs once there is a release or an import, or an imported delta is edited or decided."""
    waiting = playbook.deltas.undecided().filter(origin=Origin.IMPORT)
    return (
        playbook.release,
        playbook.sections,
        playbook.batches.aggregate(Max("pk")),
        waiting.aggregate(count=Count("pk"), editions=Sum(F("pk") * F("version"))),
    )


def _save(playbook: Playbook, plan: ImportPlan, name: str, actor: Actor) -> Batch | None:
    """Returns the batch, if there is anything in it to review. The caller saves the playbook."""
    playbook.sections = plan.sections
    restore.reserve_keys(playbook, [delta.key for delta in plan.deltas])
    playbook.batches.filter(pk__in=plan.renamed).update(source=plan.source)
    if not plan.deltas and not plan.matches:
        return None
    batch = playbook.batches.create(name=name, author=actor.name, source=plan.source, matches=plan.matches)
    if not plan.deltas:
        return None
    for delta in plan.deltas:
        delta.origin, delta.author, delta.batch = Origin.IMPORT, actor.name, batch
    Delta.objects.bulk_create(plan.deltas, batch_size=1000)
    support.lock_if_supported(playbook, [delta.pk for delta in plan.superseded])
    replaced = playbook.deltas.filter(pk__in=[delta.pk for delta in plan.superseded])
    replaced.update(status=Status.DELETED, reason="A later import of its file words this rule otherwise.")
    audit.record(playbook, actor, "import", f"Imported {plural(len(plan.deltas), 'delta')} from {name}")
    jobs.enqueue("embed", playbook)
    return batch
