"""Which release a request reads: the one that it names, its stage's, or its context's."""

import uuid
from collections.abc import Collection
from dataclasses import dataclass

from playbooks.errors import Invalid
from playbooks.models import Canary, Entry, Playbook, Revision, Stage
from playbooks.review import releases
from playbooks.serving import snapshots
from playbooks.serving.snapshots import Snapshot


@dataclass(frozen=True)
class Target:
    release: int | None = None  # None is the newest.
    stage: str = ""  # A `Stage`. It is empty where stages are off, and so are all the same.
    canary: Canary | None = None  # The one that chance decided about, whichever way it fell.


NEWEST = Target()


def resolve(playbook: Playbook, stage: str | None = None, release: int | None = None) -> Target:
    """With neither a stage nor a release, it is production."""
    if stage not in (None, Stage.STAGING, Stage.PRODUCTION):
        raise Invalid(f"stage is staging or production, not {stage!r}.")
    if release is not None:
        if stage:
            raise Invalid("Give a stage or a release, not both.")
        if release:  # 0 stands for the empty playbook before the first release.
            releases.get_release(playbook, release)
        return Target(release, Stage.NAMED)
    if not playbook.staged:
        return NEWEST
    return Target(None, stage) if stage == Stage.STAGING else Target(playbook.production, Stage.PRODUCTION)


def resolve_for_task(
    playbook: Playbook, context_id: str, stage: str | None = None, release: int | None = None
) -> Target:
    """What a task fetches or filters must agree with the text that it was given, so its context decides."""
    asked = resolve(playbook, stage, release)
    try:
        contexts = playbook.contexts.filter(pk=uuid.UUID(context_id)).exclude(stage="")
    except ValueError:
        return asked
    found = contexts.values_list("release", "stage", "canary__status").first()
    if found is None or found[2] in (Canary.Status.HALTED, Canary.Status.STOPPED):
        return asked
    return Target(*found[:2])


def running_canary(playbook: Playbook) -> Canary | None:
    if not playbook.staged:
        return None
    running = playbook.canaries.filter(is_current=True, status=Canary.Status.RUNNING)
    return running.filter(baseline=playbook.production).defer("results").first()


def snapshot_of(playbook: Playbook, target: Target) -> Snapshot:
    return snapshots.current(playbook) if target.release is None else snapshots.at(playbook, target.release)


def entries_in(playbook: Playbook, target: Target, ids: Collection[int]) -> dict[int, Entry]:
    """Those of these entries that the release has, each with that release's revision. Never save them."""
    if target.release is None:
        return playbook.entries.live().worded().in_bulk(list(ids))
    state = releases.state_at(playbook, target.release, only=ids)
    revisions = Revision.objects.filter(pk__in=[pk for pk, _ in state.values() if pk], rule__isnull=True)
    found = {}
    for revision in revisions.select_related("entry").defer("embedding", "summary_embedding"):
        entry = found[revision.entry_id] = revision.entry
        if entry.revision_id != revision.pk:  # An effect belongs to a wording.
            entry.effect, entry.effect_verdict = revision.last_effect or ({}, "unmeasured")
        entry.revision = revision
    return found
