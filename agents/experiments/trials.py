"""Trying pending deltas out: the live release with and without them, on tasks that they did not come from."""

from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import QuerySet
from pgvector.django import CosineDistance

from agents.experiments import lifecycle
from agents.experiments.answers import frame_of
from agents.experiments.copies import apply_duplicates
from agents.experiments.models import Endpoint, Experiment, Mode, Task, TaskSet
from agents.experiments.options import Options
from agents.experiments.tasks import task_sets
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid
from playbooks.models import Delta, Op, Playbook, Run
from playbooks.review import decisions, proposals
from playbooks.text import digest, embeddings

RELATED, UNRELATED = 8, 3
MOST_RELATED = 24  # For a trial of many deltas.


@transaction.atomic
def start_trial(playbook: Playbook, ids: Sequence[int], actor: Actor) -> Experiment:
    """Asking again while the same trial is unfinished returns that trial."""
    actor.require("review")
    playbook.lock()
    deltas = triable(playbook, ids)
    versions = proposals.versions_of(deltas)
    if running := playbook.experiments.filter(versions=versions, status__in=["queued", "running"]).first():
        return running
    pool = candidates(playbook, deltas)
    if not (sample := list(pool.values_list("pk", flat=True)[: _related_count(deltas) + UNRELATED])):
        raise Invalid(
            "A trial needs tasks that this lesson was not learned from. "
            "Add a task set under Experiments, from a file or from runs."
        )
    trial = Experiment(playbook=playbook, mode=Mode.TRIAL, author=actor.name, task_ids={}, versions=versions)
    options = Options(own_agent=Endpoint.objects.filter(playbook=playbook).exists())
    lifecycle.complete(
        trial, options, set(pool.values_list("task_set__grader", flat=True).distinct()), sample
    )
    lifecycle.start(trial, actor)
    trial.deltas.set(deltas)
    return trial


def triable(playbook: Playbook, ids: Sequence[int], way: str = "trial") -> list[Delta]:
    """These deltas, unless they are stale, clash, or would not change what the agent is given."""
    deltas = proposals.get_deltas(playbook, ids)
    if any(delta.rule for delta in deltas):
        raise Invalid(f"A field rule changes tool results, not the agent's context, so it has no {way}.")
    decisions.preview(playbook, ids, Actor(f"a {way}", "reviewer"))
    return deltas


def candidates(playbook: Playbook, deltas: Sequence[Delta]) -> QuerySet[Task]:
    """From the playbook's own sets and those of its experiments; failing those, from the shared ones."""
    usable = task_sets.usable_by(playbook)
    familiar = usable.filter(playbook=playbook) | usable.filter(experiments__playbook=playbook)
    tasks = Task.objects.current().filter(task_set__in=familiar if familiar.exists() else usable)
    family = list(deltas)
    generation: Collection[Delta] = deltas
    while generation := list(Delta.objects.light().filter(merged_into__in=generation)):
        family += generation
    runs = Run.objects.filter(supports__delta__in=family)
    sources = {digest(task) for task in runs.values_list("task", flat=True)}
    sources.update(text for delta in family for text in delta.detail.get("learned_from", []))
    return tasks.exclude(digest__in=sources).exclude(run__in=runs)


def _related_count(deltas: Sequence[Delta]) -> int:
    return min(max(RELATED, 2 * len(deltas)), MOST_RELATED)


def choose_tasks(trial: Experiment) -> None:
    """Each delta's nearest tasks in turn, then those farthest from all of them, to catch side effects."""
    deltas = list(trial.deltas.order_by("pk")[:MOST_RELATED])
    pool = candidates(trial.playbook, list(trial.deltas.light()))
    _embed(pool)
    most = _related_count(deltas)
    nearness: dict[int, float] = {}
    rankings = []
    for text in (text for delta in deltas for text in subjects_of(delta)):
        near = pool.annotate(distance=CosineDistance("embedding", embeddings.embed(text)))
        rows = list(near.order_by("distance", "pk").values_list("pk", "digest", "distance"))
        nearness |= {pk: min(distance, nearness.get(pk, 2)) for pk, _, distance in rows}
        rankings.append([(its_digest, pk) for pk, its_digest, _ in rows])
    # By digest, since one task may stand in several sets.
    related: dict[str, int] = {}
    for its_digest, pk in (row for rank in zip(*rankings, strict=True) for row in rank):
        if len(related) < most:
            related.setdefault(its_digest, pk)
    same_sets = TaskSet.objects.filter(tasks__in=list(related.values()))
    others = dict(pool.filter(task_set__in=same_sets).exclude(digest__in=related).values_list("digest", "pk"))
    unrelated = sorted(others.values(), key=lambda pk: -nearness.get(pk, 0))[:UNRELATED]
    trial.task_ids = {"test": [*related.values(), *unrelated], "unrelated": unrelated}
    trial.estimate["answers"] = 2 * len(trial.task_ids["test"])
    trial.save(update_fields=["task_ids", "estimate"])


def subjects_of(delta: Delta) -> list[str]:
    """The texts that a delta is about. For a removal, they are the entries that would go."""
    if delta.op != Op.REMOVE:
        return [f"{delta.summary}\n{delta.content}".strip()]
    going = delta.playbook.entries.live().filter(key__in=delta.targets[:RELATED])
    return list(going.values_list("revision__content", flat=True)) or [delta.content]


def _embed(pool: QuerySet[Task]) -> None:
    missing = list(pool.exclude(embedded_with=embeddings.model_name()).only("input", "task_set"))
    frames = {pk: frame_of(pk) for pk in {task.task_set_id for task in missing}}
    for task in missing:
        task.embedding = embeddings.embed(frames[task.task_set_id].inside(task.input))
        task.embedded_with = embeddings.model_name()
        task.save(update_fields=["embedding", "embedded_with"])


def apply_deltas(trial: Experiment, copy: Playbook) -> None:
    deltas = list(trial.deltas.order_by("pk"))
    if proposals.versions_of(deltas) != trial.versions:
        raise Conflict("A delta was edited before its trial began. Start another.")
    apply_duplicates(copy, deltas)


def is_current(trial: Experiment, playbook: Playbook) -> bool:
    """Whether it tried the deltas as they read now, on the release that is live now."""
    versions = proposals.versions_of(trial.deltas.light())
    return versions == trial.versions and trial.options["release"] == playbook.release
