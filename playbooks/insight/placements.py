"""Upkeep's sorting of untagged runs into task groups. Each task is embedded once."""

from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
from django.contrib.postgres.expressions import ArraySubquery
from django.db import transaction
from django.db.models import OuterRef, QuerySet, TextField, Value
from django.db.models.functions import Coalesce, Left, NullIf

from playbooks.insight import clusters
from playbooks.insight.models import Placement, Summary, TaskGroup
from playbooks.models import Playbook, Run
from playbooks.text import embeddings, excerpt
from playbooks.text.embeddings import Vector

EMBEDDED_AT_ONCE = 5000  # About a minute. An older backlog waits for the next upkeep, and the page says so.
SAMPLE = 1500  # Clustering is quadratic.
REGROUP_GROWTH, REGROUP_RUNS = 1.25, 5000
CHUNK = 5000
TITLE_CHOICES = 25


def group_tasks(playbook: Playbook) -> int:
    """Place new runs, and form the groups afresh once there are many more. Returns how many were new."""
    placed = Placement.objects.filter(run__playbook=playbook)
    if placed.exclude(embedded_with=embeddings.model_name()).delete()[0]:
        playbook.task_groups.all().delete()
    groups = list(playbook.task_groups.order_by("pk"))
    added = _place_new(playbook, groups)
    total, before = placed.count(), groups[0].fitted_on if groups else 0
    # Fewer than before means that runs were erased, and their words must leave the labels.
    if total < before or total > min(before * REGROUP_GROWTH, before + REGROUP_RUNS):
        _regroup(playbook, placed, groups, total)
    return added


def forget(run: Run) -> None:
    """Take an erased run's task out of the groups. Its words may be in its group's label."""
    groups = run.playbook.task_groups
    if groups.filter(placements__run=run).update(label="Awaiting a new name"):
        groups.update(fitted_on=2**31 - 1)  # More than there can be, so the next upkeep regroups.
    Placement.objects.filter(run=run).delete()
    # The summary repeats labels and tags, so it goes too. The lock waits for an upkeep that is storing
    # it, whose new rows would otherwise be left pointing at a deleted summary.
    for stored in Summary.objects.filter(playbook=run.playbook).select_for_update():
        stored.delete()


def find_titles(playbook: Playbook) -> dict[str, str]:
    """Names for the groups, by their keys in `groups`. A stored label is only a few keywords.

    A name quotes the most typical of the group's first tasks, so it soon stops changing as runs arrive.
    """
    first = Placement.objects.filter(group=OuterRef("pk")).order_by("pk").values("pk")[:TITLE_CHOICES]
    groups = list(playbook.task_groups.annotate(first=ArraySubquery(first)))
    title = Coalesce(NullIf("run__title", Value("")), Left("run__task", 400), output_field=TextField())
    choices = Placement.objects.filter(pk__in=[pk for group in groups for pk in group.first]).order_by("pk")
    rows = list(choices.values_list("group_id", "vector", title))
    titles = {}
    for group in groups:
        if own := [(vector, said) for pk, vector, said in rows if pk == group.pk and said]:
            likeness = _unpack(vector for vector, _ in own) @ _unpack([group.centre])[0]
            titles[f"like:{group.pk}"] = f"Like “{excerpt(own[likeness.argmax()][1], 90, whole_words=True)}”"
    return titles


def _place_new(playbook: Playbook, groups: list[TaskGroup]) -> int:
    waiting = playbook.runs.filter(tags=[], placement=None, erased_at=None).order_by("-pk")
    tasks = list(waiting.values_list("pk", Left("task", 3000))[:EMBEDDED_AT_ONCE])
    if not tasks:
        return 0
    vectors = embeddings.embed_all([task for _, task in tasks])
    chosen = clusters.nearest(vectors, _unpack(group.centre for group in groups))
    rows = [
        Placement(
            run_id=pk,
            group=groups[index] if index >= 0 else None,
            vector=_pack(vector),
            embedded_with=embeddings.model_name(),
        )
        for (pk, _), vector, index in zip(tasks, vectors, chosen, strict=True)
    ]
    Placement.objects.bulk_create(rows, ignore_conflicts=True, batch_size=1000)
    return len(rows)


def _regroup(playbook: Playbook, placed: QuerySet[Placement], old: list[TaskGroup], total: int) -> None:
    ids = np.array(placed.order_by("pk").values_list("pk", flat=True))
    # Seeded, so that running twice changes nothing. Every nth run could fall in step with a batch job.
    picked = np.random.default_rng(0).permutation(ids)[:SAMPLE].tolist()
    sample = list(placed.filter(pk__in=picked).order_by("pk").values_list("vector", Left("run__task", 1000)))
    vectors = _unpack(vector for vector, _ in sample)
    centres = _unpack(map(_pack, clusters.find_centres(vectors)))
    labels = clusters.name_groups(
        [task for _, task in sample], clusters.nearest(vectors, centres).tolist(), len(centres)
    )
    groups = [
        TaskGroup(playbook=playbook, label=label, centre=_pack(centre), fitted_on=total)
        for label, centre in zip(labels, centres, strict=True)
    ]
    if old and groups:  # A group takes the id of the one that it is most like, so saved links stay good.
        from scipy.optimize import linear_sum_assignment  # Only workers pay for this import.

        likeness = centres @ _unpack(group.centre for group in old).T
        for new, former in zip(*linear_sum_assignment(likeness, maximize=True), strict=True):
            groups[new].pk = old[former].pk
    with transaction.atomic():
        for group in groups:
            group.save()
        _move(placed, groups, centres)
        playbook.task_groups.exclude(pk__in=[group.pk for group in groups]).delete()


def _move(placed: QuerySet[Placement], groups: list[TaskGroup], centres: Vector) -> None:
    rows = placed.values_list("pk", "group_id", "vector").iterator(chunk_size=CHUNK)
    while chunk := list(islice(rows, CHUNK)):
        moves: dict[int | None, list[int]] = {}
        chosen = clusters.nearest(_unpack(vector for _, _, vector in chunk), centres)
        for (pk, was, _), index in zip(chunk, chosen, strict=True):
            if (now := groups[index].pk if index >= 0 else None) != was:
                moves.setdefault(now, []).append(pk)
        for group_id, ids in moves.items():
            Placement.objects.filter(pk__in=ids).update(group_id=group_id)


def _pack(vector: Vector) -> bytes:
    return vector.astype(np.float16).tobytes()


def _unpack(packed: Iterable[Any]) -> Vector:
    return np.array([np.frombuffer(one, dtype=np.float16) for one in packed], dtype=np.float32)
