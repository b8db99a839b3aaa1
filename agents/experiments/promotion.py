"""Sending what an experiment learned to the inbox, where it waits for a person like any other lesson."""

from collections import defaultdict
from collections.abc import Iterator

from django.db import transaction
from django.db.models import QuerySet

from agents.experiments.answers import copy_of
from agents.experiments.models import Arm, Attempt, Experiment
from agents.experiments.results import feedback_kind
from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Batch, Change, Delta, Op, Origin, Playbook, Revision, Support
from playbooks.review import drafts, proposals, releases
from playbooks.review.drafts import Draft
from playbooks.text import plural

WORDING = ("section", "kind", "summary", "content", "pinned")


def learned(experiment: Experiment, with_vectors: bool = False) -> list[tuple[Draft, Revision | None]]:
    """How the result differs from the release that it started from, with the copy's revision for each."""
    arm = experiment.arms.get(kind=Arm.Kind.RESULT)
    if not experiment.learns or arm.copy_id is None:
        return []
    copy = copy_of(arm)
    # Only entries that the copy's deltas touched can differ. After a warm-up, any entry can.
    touched = Change.objects.filter(delta__playbook=copy).values_list("entry__key", flat=True)
    keys = None if experiment.options["warm_from"] else list(touched)
    before = _revisions(experiment.playbook, experiment.options["release"], keys).defer(*Revision.VECTORS)
    after = _revisions(copy, copy.release, keys)
    after = after.select_related("delta") if with_vectors else after.defer(*Revision.VECTORS)
    return list(_differences(copy, _by_key(before), _by_key(after)))


def _differences(
    copy: Playbook, before: dict[str, Revision], after: dict[str, Revision]
) -> Iterator[tuple[Draft, Revision | None]]:
    merges = dict(copy.entries.exclude(merged_into=None).values_list("key", "merged_into__key"))
    absorbed = defaultdict(list)
    for key in before:
        if key in after:
            continue
        survivor = key
        while survivor in merges:
            survivor = merges[survivor]
        if survivor in after:
            absorbed[survivor].append(key)
        else:
            yield Draft(Op.REMOVE, [key], base=[before[key].pk]), None
    for key, revision in after.items():
        targets = [key, *absorbed[key]] if key in before else absorbed[key]
        wording = {name: getattr(revision, name) for name in WORDING}
        if targets != [key] or any(getattr(before[key], name) != wording[name] for name in WORDING):
            base = [before[target].pk for target in targets]
            yield Draft(proposals.op_for(targets), targets, base=base, **wording), revision


def _revisions(playbook: Playbook, number: int, keys: list[str] | None) -> QuerySet[Revision]:
    only = None if keys is None else playbook.entries.filter(key__in=keys).values("pk")
    ids = [revision for revision, _ in releases.state_at(playbook, number, only=only).values() if revision]
    return Revision.objects.filter(pk__in=ids, entry__is_field_rule=False).select_related("entry")


def _by_key(revisions: QuerySet[Revision]) -> dict[str, Revision]:
    return {revision.entry.key: revision for revision in revisions.order_by("entry_id")}


@transaction.atomic
def send_to_review(experiment: Experiment, actor: Actor) -> Batch:
    """Safe to ask twice. A change to an entry that has moved on since arrives stale."""
    actor.require("review")
    playbook = experiment.playbook
    playbook.lock()
    experiment.refresh_from_db()
    experiment.playbook = playbook
    if experiment.batch:
        return experiment.batch
    if experiment.is_active:
        raise Conflict(f"{str(experiment).capitalize()} is still running.")
    built = [
        _delta(experiment, draft, revision) for draft, revision in learned(experiment, with_vectors=True)
    ]
    deltas = [delta for delta in built if delta]
    if not deltas:
        raise Invalid(f"{str(experiment).capitalize()} learned nothing that the live playbook lacks.")
    name = f"{str(experiment).capitalize()} on {experiment.task_set}"
    batch = experiment.batch = Batch.objects.create(playbook=playbook, name=name, author=actor.name)
    for delta in deltas:
        delta.origin, delta.author, delta.batch = Origin.EXPERIMENT, str(experiment), batch
        proposals.admit(delta)
    experiment.save(update_fields=["batch"])
    audit.record(
        playbook, actor, "experiment", f"Sent {plural(len(deltas), 'delta')} from {experiment} to review"
    )
    jobs.enqueue("embed", playbook)
    return batch


def _delta(experiment: Experiment, draft: Draft, revision: Revision | None) -> Delta | None:
    live = experiment.playbook.entries.live()
    alive = set(live.filter(key__in=draft.targets).values_list("key", flat=True))
    kept = [(key, base) for key, base in zip(draft.targets, draft.base or [], strict=True) if key in alive]
    draft.targets, draft.base = [key for key, _ in kept], [base for _, base in kept]
    told = f"From {experiment} ({experiment.mode}; feedback: {feedback_kind(experiment)})."
    draft.rationale, draft.detail = f"{told} Its Curator removed this.", {"experiment": experiment.pk}
    if revision is None:
        return drafts.build(experiment.playbook, draft) if kept else None
    same = live.filter(revision__content=revision.content, revision__summary=revision.summary)
    if len(kept) < 2 and same.exists():
        return None
    counts = (
        f"Verdicts there, by a model: {revision.entry.helpful} helpful, {revision.entry.harmful} harmful."
    )
    draft.op = proposals.op_for(draft.targets)
    draft.rationale = " ".join([told, revision.delta.rationale if revision.delta else "", counts])
    draft.detail["learned_from"] = _sources(experiment, revision)
    delta = drafts.build(experiment.playbook, draft, may_repeat=True)
    for name, value in revision.vectors().items():
        setattr(delta, name, value)
    return delta


def _sources(experiment: Experiment, revision: Revision) -> list[str]:
    """Digests of the tasks behind an entry, which its trials must leave out."""
    entries = [revision.entry_id, *revision.entry.absorbed.values_list("pk", flat=True)]
    names = Support.objects.filter(holder__revisions__entry__in=entries).values_list(
        "run__public_id", flat=True
    )
    attempts = Attempt.objects.filter(pk__in=[int(name.removeprefix("attempt-")) for name in names])
    if warm_from := experiment.options["warm_from"]:  # Which of those tasks taught it is no longer known.
        attempts |= Attempt.objects.filter(arm__experiment=warm_from, phase="train")
    return sorted(set(attempts.values_list("task__digest", flat=True)))
