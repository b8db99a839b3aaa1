"""What some pages need and the seed lacks: an experiment, uploads and the like, the same at either size."""

from typing import Any

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.utils import timezone

from agents.experiments import copies
from agents.experiments.models import Attempt, Experiment, Mode, Task, TaskSet
from agents.experiments.options import Options
from agents.experiments.tasks import task_sets
from agents.experiments.tasks.graders import parse_grader
from agents.gate.fields import payloads
from agents.jobs import measurements
from agents.replays import moments
from agents.replays.models import Replay
from benchmarks.scale import texts
from benchmarks.scale.sites import SLUG
from filmroom.accounts import invitations
from playbooks.actors import OPERATOR
from playbooks.intake import uploads
from playbooks.intake.models import Upload
from playbooks.models import Job, Op, Origin, Playbook, Transcript
from playbooks.review import proposals
from playbooks.review.drafts import Draft
from playbooks.text import digest

TASKS, LESSONS, MOMENTS = 40, 10, 11
NEW = 10**6  # The seed has no lesson from this number on.


def add() -> dict[str, Any]:
    """Returns what fills the pages' addresses."""
    playbook = Playbook.objects.get(slug=SLUG)
    measurements.store_totals(playbook)  # As upkeep does each hour: a kept seed may be days old.
    run = playbook.runs.latest("pk")
    tool = Transcript.objects.get(run=run).messages[3]["name"]
    rule = Draft(Op.FIELD_RULE, tool=tool, paths=["$.items[*].amount"], action="drop")
    tasks = [
        Task(split="test", input=text, target="Done", digest=digest(text))
        for text in (texts.task(number, NEW) for number in range(TASKS))
    ]
    task_set = task_sets.add_tasks(playbook, "requests", tasks, OPERATOR, parse_grader("exact")).task_set
    everywhere, usual, other = playbook.entries.order_by("pk").values_list("key", flat=True)[:3]
    delta = playbook.deltas.pending().filter(op=Op.ADD).earliest("pk")
    done = {"status": Job.Status.DONE, "finished_at": timezone.now()}
    answer = {"answer": "Done", "cited": [usual], "model": "none", "release": playbook.release}
    values = {
        "everywhere": everywhere,
        "key": usual,
        "other": other,
        "run_id": run.public_id,
        "delta_id": delta.pk,
        "number": playbook.release,
        "earlier": max(playbook.release - 10, 1),
        "problem_id": playbook.problems.order_by("-run_count", "pk")[0].pk,
        "replay_id": _replay(playbook).pk,
        "tool": tool,
        "rule": proposals.propose(playbook, rule, OPERATOR, Origin.PERSON).pk,
        "ref": payloads.filter_payload(playbook, tool, {"items": [{"id": "R1", "amount": 3}]}).ref,
        "task_set": task_set.pk,
        "task": tasks[0].pk,
        "experiment": _experiment(playbook, task_set, Mode.ONLINE).pk,
        "trial": _experiment(playbook, task_set, Mode.TRIAL).pk,
        "job_id": playbook.jobs.create(kind="upkeep", **done).pk,
        "try": playbook.jobs.create(kind="playground", args={"task": run.task}, result=answer, **done).pk,
        "secret": invitations.invite("viewer", OPERATOR, playbook).split("/")[2],
        **_uploads(playbook),
    }
    with connection.cursor() as cursor:
        cursor.execute("VACUUM ANALYZE")  # Or PostgreSQL would do so by itself, while pages are timed.
    return values


def _replay(playbook: Playbook) -> Replay:
    """Finished, with no model asked. Each step is the recorded one."""
    replay = playbook.replays.create(base=playbook.release, samples=1, cap=1, status=Replay.Status.DONE)
    for transcript in Transcript.objects.filter(run__playbook=playbook).order_by("pk")[:MOMENTS]:
        moment = moments.at(transcript, moments.step_starts(transcript.messages)[-1])
        moment.save()
        comparison = replay.comparisons.create(moment=moment, result="unchanged")
        step = moments.step_at(transcript.messages, moment.index)
        for has_change in (False, True):
            comparison.steps.create(has_change=has_change, number=1, message=step, verdict="sound")
    return replay


def _experiment(playbook: Playbook, task_set: TaskSet, mode: Mode) -> Experiment:
    """Finished, with no model asked. One that learns has a private copy of the whole playbook."""
    ids = list(task_set.tasks.values_list("pk", flat=True))
    experiment = playbook.experiments.create(
        task_set=task_set,
        mode=mode,
        author=OPERATOR.name,
        options=Options(release=playbook.release).model_dump(),
        task_ids={"test": ids},
        estimate={"answers": 2 * len(ids), "calls": 2 * len(ids), "dollars": None},
        status=Experiment.Status.DONE,
        finished_at=timezone.now(),
    )
    copy = copies.make_copy(playbook, playbook.release, {}) if experiment.learns else None
    if copy:
        for lesson in map(texts.lesson, range(NEW, NEW + LESSONS)):
            draft = Draft(Op.ADD, section=lesson.section, content=lesson.content)
            proposals.propose(copy, draft, copies.EXPERIMENT, Origin.CURATOR)
        copies.apply_pending(copy)
    served = list(playbook.entries.order_by("pk").values_list("key", flat=True)[:LESSONS])
    for kind, share, own in (("baseline", 2, None), ("result", 4, copy)):
        arm = experiment.arms.create(kind=kind, title=kind.capitalize(), copy=own)
        given = {"phase": "test", "release": 1, "served": served, "answer": "Done", "source": "label"}
        Attempt.objects.bulk_create(
            Attempt(arm=arm, task_id=pk, success=bool(place % share), **given) for place, pk in enumerate(ids)
        )
    return experiment


def _uploads(playbook: Playbook) -> dict[str, int]:
    lines = "".join(f"- {texts.lesson(NEW + number).content}\n" for number in range(TASKS))
    file = SimpleUploadedFile("lessons.md", f"## Orders\n{lines}".encode())
    traces = playbook.uploads.create(
        kind=Upload.Kind.TRACES,
        status=Upload.Status.DONE,
        names=["runs.jsonl"],
        size=1,
        author=OPERATOR.name,
        runs=list(playbook.runs.order_by("-pk").values_list("pk", flat=True)[:TASKS]),
    )
    return {
        "upload_id": uploads.receive(playbook, Upload.Kind.PLAYBOOK, [file], OPERATOR).pk,
        "traces": traces.pk,
    }
