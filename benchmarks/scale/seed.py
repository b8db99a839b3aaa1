"""Filling an installation. Entries and deltas go through the product's rules; runs are written in bulk."""

import random
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from statistics import median

from django.db import connection
from django.utils import timezone

from agents.gate.fields.models import Filtering
from agents.jobs import upkeep
from agents.models import ModelCall
from benchmarks.scale import texts
from benchmarks.scale.sites import NEIGHBOURS, PASSWORD, PERSON, SLUG
from filmroom.accounts import people
from playbooks import catalog, jobs
from playbooks.actors import OPERATOR
from playbooks.models import (
    Context,
    Delta,
    Entry,
    Job,
    Playbook,
    Reflection,
    Run,
    Sighting,
    Support,
    Transcript,
)
from playbooks.problems import sightings
from playbooks.review import decisions, drafts, similarity, support
from playbooks.review.drafts import Draft
from playbooks.runs.rows import size_of, transcribe

RELEASED_AT_ONCE = 16
RUNS_AN_ENTRY = 3
PROBLEMS = 30
GIVEN = 20  # Entries in each run's context. The first is in every run, which is the worst case for its page.
WITHHELD = 0.1
MODEL = "anthropic:claude-opus-5"
EVIDENCE = """
INSERT INTO playbooks_evidence (run_id, entry_id, revision_id, served, withheld, withhold_rate, cited,
    verdict, model_verdict, reason, overruled_by)
SELECT run, entry, revision, served, NOT served, withhold_rate, cited, verdict, verdict,
    CASE WHEN cited THEN 'The agent followed it.' ELSE '' END, ''
FROM (
    SELECT r.id AS run, e.id AS entry, v.id AS revision, v.id = ANY(c.served) AS served, c.withhold_rate,
        e.key = ANY(r.cited) AS cited,
        CASE WHEN e.key <> ALL(r.cited) THEN '' WHEN r.success IS FALSE AND r.id % 5 = 0 THEN 'harmful'
            ELSE 'helpful' END AS verdict
    FROM playbooks_run r JOIN playbooks_context c ON c.id = r.context_id
    JOIN LATERAL unnest(c.served || c.withheld) given ON true
    JOIN playbooks_revision v ON v.id = given JOIN playbooks_entry e ON e.id = v.entry_id
) rows ORDER BY run"""


def fill(size: int) -> str:
    """Returns a line about what was made, and how long upkeep took."""
    people.create_user(PERSON, PASSWORD, "admin", OPERATOR)
    for slug in NEIGHBOURS:  # They hold the same texts as the main playbook, so they crowd any shared index.
        _publish(catalog.create_playbook(slug, OPERATOR), size // 10)
    playbook = catalog.create_playbook(SLUG, OPERATOR, reflect=False)
    _publish(playbook, size)
    entries = list(playbook.entries.worded().order_by("pk"))
    with _without_text_index():
        for numbers in _chunks(range(size * RUNS_AN_ENTRY), 500):
            _add_runs(playbook, entries, numbers)
    _add_problems(playbook)
    with connection.cursor() as cursor:
        for statement in ("ANALYZE", EVIDENCE):
            cursor.execute(statement)
    for ids in _chunks(_propose(playbook, _lessons(range(size * 2, size * 2 + size // 10))), 5):
        decisions.reject(playbook, ids, OPERATOR, "Too specific to one task or customer")
    _propose(playbook, list(_pending(entries)))
    _add_support(playbook)
    _vacuum()
    seconds = [_upkeep(playbook)]
    seconds += [_upkeep(playbook) for _ in range(3)]  # A pass sees what the one before it proposed.
    Job.objects.all().delete()
    _vacuum()
    sizes = [size_of(texts.messages(1, number)) for number in range(200)]
    return (
        f"{size:,} entries and {playbook.runs.count():,} runs (median {median(sizes) / 1000:.0f} KB). "
        f"Hourly upkeeps, one after another, took {', '.join(f'{each:.1f}' for each in seconds)} s"
    )


@contextmanager
def _without_text_index() -> Iterator[None]:
    """Building it once at the end is several times quicker than keeping it up."""
    with connection.schema_editor() as editor:
        editor.execute("SET maintenance_work_mem = '256MB'")
        for index in Transcript._meta.indexes:
            editor.remove_index(Transcript, index)
    yield
    with connection.schema_editor() as editor:
        for index in Transcript._meta.indexes:
            editor.add_index(Transcript, index)


def _add_problems(playbook: Playbook) -> None:
    """Every failed run shows one. The first has a third of them."""
    problems = [
        playbook.problems.create(title=f"The agent cannot {texts.lesson(number).request}", cause="agent")
        for number in range(PROBLEMS)
    ]
    failed = playbook.runs.filter(success=False).values_list("pk", flat=True)
    rows = (
        Sighting(problem=problems[place % 3 and place // 3 % PROBLEMS], run_id=pk, seen={"reflector": [3]})
        for place, pk in enumerate(failed)
    )
    Sighting.objects.bulk_create(rows, batch_size=5000)
    sightings.recount([problem.pk for problem in problems])


def _publish(playbook: Playbook, size: int) -> None:
    for numbers in _chunks(range(size), RELEASED_AT_ONCE):
        decisions.approve(playbook, _propose(playbook, _lessons(numbers)), OPERATOR)


def _lessons(numbers: Sequence[int]) -> list[Draft]:
    return [
        Draft("add", section=each.section, summary=each.summary, content=each.content, rationale="Synthetic.")
        for each in map(texts.lesson, numbers)
    ]


def _pending(entries: Sequence[Entry]) -> Iterator[Draft]:
    """A fifth as many as there are entries: mostly adds, with some of every other op."""
    size = len(entries)
    free = iter(random.Random(0).sample(entries[1:], size // 10))
    for number in range(size // 5):
        if number % 5:
            yield from _lessons([size + number])
            continue
        op, entry = ("revise", "revise", "merge", "remove")[number // 5 % 4], next(free)
        targets = [entry.key, next(free).key] if op == "merge" else [entry.key]
        content = f"{entry.current.content} Say so plainly."
        yield Draft(op, targets, content=content, rationale="Synthetic.")


def _propose(playbook: Playbook, wanted: Sequence[Draft]) -> list[int]:
    deltas = [drafts.build(playbook, draft, None if draft.targets else {}) for draft in wanted]
    for delta in deltas:
        delta.origin, delta.author = "curator", "Curator"
    with ThreadPoolExecutor() as pool:  # The model lets go of Python's lock.
        list(pool.map(similarity.embed_wording, deltas))
    return [delta.pk for delta in Delta.objects.bulk_create(deltas, batch_size=500)]


def _add_runs(playbook: Playbook, entries: Sequence[Entry], numbers: Sequence[int]) -> None:
    """Each has a context, a transcript, a reflection, two model calls and a filtered payload."""
    now, total = timezone.now(), len(entries) * RUNS_AN_ENTRY
    contexts, runs, transcripts = [], [], []
    for number in numbers:
        chance = random.Random(number)
        about, *others = chance.sample(range(1, len(entries)), GIVEN - 1)
        given = [entries[index] for index in (about, 0, *others)]
        withheld = [entry for entry in given if chance.random() < WITHHELD]
        when = now - timedelta(days=28) * (1 - number / total)
        task, messages = texts.task(about, number), texts.messages(about, number)
        rows = [[entry.key, round(0.9 / (1 + rank), 4), "nearest"] for rank, entry in enumerate(given)]
        context = Context(
            playbook=playbook,
            release=playbook.release,
            task=task,
            served=[entry.revision_id for entry in given if entry not in withheld],
            withheld=[entry.revision_id for entry in withheld],
            withhold_rate=WITHHELD,
            tokens=sum(entry.current.tokens for entry in given),
            mode="nearest",
            detail={"why": "Synthetic.", "scorer": "local", "whole": 32_000, "intact": 0, "candidates": rows},
            created_at=when,
        )
        success = None if number % 10 == 0 else chance.random() < 0.65
        run = Run(
            playbook=playbook,
            public_id=f"run-{number}",
            context=context,
            draw=context.pk,
            release=playbook.release,
            task=task,
            tags=[texts.lesson(about).section],
            model="claude-opus-5",
            cited=[] if given[0] in withheld else [given[0].key],
            signals=[],
            success=success,
            source="" if success is None else "check",
            status="reflected" if number % 50 else "failed",
            error="" if number % 50 else "The model did not answer.",
            started_at=when,
            created_at=when,
        )
        contexts.append(context)
        runs.append(run)
        transcripts.append(transcribe(run, messages, []))
        transcripts[-1].run = run
    for made in (contexts, runs, transcripts):
        type(made[0]).objects.bulk_create(made)
    _add_records(playbook, runs)


def _add_records(playbook: Playbook, runs: Sequence[Run]) -> None:
    Reflection.objects.bulk_create(
        Reflection(run=run, version=1, diagnosis="Synthetic: no model read this run.", model=MODEL)
        for run in runs
    )
    cost = {"input_tokens": 3000, "output_tokens": 300, "cost": 0.02, "seconds": 4}
    ModelCall.objects.bulk_create(
        ModelCall(playbook=playbook, run=run, role=role, model=MODEL, **cost)
        for run in runs
        for role in ("reflector", "curator")
    )
    with connection.cursor() as cursor:
        cursor.execute(
            "UPDATE agents_modelcall SET created_at = r.created_at FROM playbooks_run r "
            "WHERE r.id = run_id AND run_id >= %s",
            [runs[0].pk],
        )
    sizes = {"tokens_in": 400, "lossless_tokens": 150, "dropped_tokens": 0}
    Filtering.objects.bulk_create(
        Filtering(playbook=playbook, ref=str(run.pk), tool=run.tags[0], created_at=run.created_at, **sizes)
        for run in runs
    )


def _add_support(playbook: Playbook) -> None:
    runs, chance = list(playbook.runs.values_list("pk", flat=True)), random.Random(0)
    ids = list(playbook.deltas.values_list("pk", flat=True))
    rows = (
        Support(delta_id=pk, holder_id=pk, run_id=run, lines=[2, 3])
        for pk in ids
        for run in chance.sample(runs, chance.randint(1, 4))
    )
    Support.objects.bulk_create(rows, batch_size=5000)
    support.recount(ids)


def _upkeep(playbook: Playbook) -> float:
    started = time.perf_counter()
    upkeep.upkeep_job(jobs.enqueue("upkeep", playbook, args={"hourly": True}))
    return time.perf_counter() - started


def _vacuum() -> None:
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")


def _chunks(items: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (items[start : start + size] for start in range(0, len(items), size))
