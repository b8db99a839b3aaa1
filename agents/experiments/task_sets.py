"""Making task sets and adding to them, from files or from runs."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet

from agents.experiments.graders import Grader, calls_made, parse_grader
from agents.experiments.models import Attempt, Experiment, Split, Task, TaskSet
from agents.experiments.task_files import TaskFile
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.limits import clean
from playbooks.models import Playbook, Run, Transcript
from playbooks.text import digest, plural
from playbooks.text.files import Problem

_BREAK = re.compile(r"\n\s*|[.:?!]\s+")


@dataclass(frozen=True)
class Added:
    task_set: TaskSet
    new: int
    repeats: int
    overlap: int  # Tasks whose input is also in a later split. Experiments leave those out.

    def __str__(self) -> str:
        told = f"Added {plural(self.new, 'task')} to {self.task_set}"
        told += f"; {self.repeats:,} were there already." if self.repeats else "."
        if self.overlap:
            told += f" Experiments will leave out {plural(self.overlap, 'task')} that a later split repeats."
        return told


def usable_by(playbook: Playbook | None) -> QuerySet[TaskSet]:
    """A playbook's own sets, then the shared ones."""
    sets = TaskSet.objects.filter(Q(playbook=playbook) | Q(playbook=None))
    return sets.order_by(F("playbook").asc(nulls_last=True), "name")


def with_counts(sets: QuerySet[TaskSet]) -> QuerySet[TaskSet]:
    return sets.annotate(**{split: Count("tasks", filter=Q(tasks__split=split)) for split in Split.values})


def find_task_set(playbook: Playbook | None, name: str) -> TaskSet | None:
    return usable_by(playbook).filter(name=clean(name).strip()).first()


def get_task_set(playbook: Playbook | None, name: str) -> TaskSet:
    if (task_set := find_task_set(playbook, name)) is None:
        known = ", ".join(usable_by(playbook).values_list("name", flat=True)[:10]) or "none yet"
        raise NotFound(f"There is no task set named {name!r} (there are: {known}).")
    return task_set


def grader_for(playbook: Playbook | None, name: str, spec: str = "") -> Grader:
    """The one asked for, else the set's own, else `exact`."""
    existing = TaskSet.objects.filter(playbook=playbook, name=clean(name).strip()).first()
    return parse_grader(spec or (existing.grader if existing else "exact"))


@transaction.atomic
def add_tasks(
    playbook: Playbook | None,
    name: str,
    tasks: Sequence[Task],
    actor: Actor,
    grader: Grader,
    instructions: str = "",
) -> Added:
    """Add to a playbook's set, or with no playbook to a shared one, creating it if needed."""
    actor.require("review")
    name = clean(name).strip()
    if not 0 < len(name) <= 100 or not name.isprintable() or "/" in name:
        raise Invalid("A task set's name has 1 to 100 characters, and no slash.")
    sets = TaskSet.objects.select_for_update(no_key=True)
    task_set, _ = sets.get_or_create(playbook=playbook, name=name, defaults={"grader": str(grader)})
    _change(task_set, grader, clean(instructions).strip() or task_set.instructions)
    seen = set(task_set.tasks.values_list("split", "digest", "target"))
    new = []
    for task in tasks:
        if (key := (task.split, task.digest, task.target)) not in seen:
            seen.add(key)
            task.task_set = task_set
            new.append(task)
    Task.objects.bulk_create(new, batch_size=500)
    task_set.tasks.exclude(embedded_with="").update(embedded_with="")  # The shared wording may have changed.
    audit.record(playbook, actor, "tasks", f"Added {plural(len(new), 'task')} to the task set {name}")
    usable = sum(map(len, split_ids(task_set).values()))
    return Added(task_set, len(new), len(tasks) - len(new), task_set.tasks.count() - usable)


def _change(task_set: TaskSet, grader: Grader, instructions: str) -> None:
    if (task_set.grader, task_set.instructions) == (str(grader), instructions):
        return
    if task_set.tasks.filter(attempts__isnull=False).exists() or task_set.experiments.exists():
        raise Conflict(
            f"Experiments have used {task_set} with the grader {task_set.grader}, so its grader and "
            "instructions are fixed. Use a new name."
        )
    for target in task_set.tasks.values_list("target", flat=True):
        try:
            grader.check_target(target)
        except Invalid as error:
            raise Invalid(
                f"A task already in {task_set} does not suit the grader {grader}. {error}"
            ) from None
    task_set.grader, task_set.instructions = str(grader), instructions
    task_set.save()


@transaction.atomic
def delete_task_set(task_set: TaskSet, actor: Actor) -> None:
    actor.require("review")
    # A trial belongs to no set, and would lose its answers in silence.
    answering = Attempt.objects.filter(task__task_set=task_set).values("arm__experiment")
    if used := Experiment.objects.filter(Q(task_set=task_set) | Q(pk__in=answering)).count():
        raise Conflict(f"{task_set} is used by {plural(used, 'experiment')}. Delete those first.")
    audit.record(task_set.playbook, actor, "tasks", f"Deleted the task set {task_set}")
    task_set.delete()


def split_ids(task_set: TaskSet) -> dict[str, list[int]]:
    """An input that stands in two splits counts only in the later, so nothing is tested on its lessons."""
    rows = list(task_set.tasks.order_by("pk").values_list("pk", "split", "digest"))
    ids: dict[str, list[int]] = {}
    later: set[str] = set()
    for split in reversed(Split.values):
        ids[split] = [pk for pk, its_split, text in rows if its_split == split and text not in later]
        later |= {text for _, its_split, text in rows if its_split == split}
    return ids


def from_runs(runs: Iterable[Run], grader: Grader, split: str) -> TaskFile:
    """A verified run gives its expected answer or, if it succeeded, its own. Other runs need the judge."""
    if split not in Split.values:
        raise Invalid("The split is train, val or test.")
    reading = TaskFile()
    for run in runs:
        try:
            reading.tasks.append(_from_run(run, grader, split))
        except Invalid as error:
            reading.problems.append(Problem(f"run {run}", str(error)))
    return reading


def _from_run(run: Run, grader: Grader, split: str) -> Task:
    transcript = Transcript.objects.filter(run=run).defer("search").first()
    if not run.task:
        raise Invalid("It has no task.")
    messages = transcript.messages if transcript else []
    calls = calls_made(messages)
    target = ""
    if run.expected and run.is_verified and grader.name != "tools":
        target = run.expected
    elif run.success and run.is_verified and transcript:
        said = [m["content"] for m in messages if m["role"] == "assistant" and m["content"]]
        wanted = [{"name": call["name"], "arguments": call["arguments"]} for call in calls]
        target = json.dumps(wanted, ensure_ascii=False) if grader.name == "tools" else "".join(said[-1:])
    elif grader.name != "judge":
        raise Invalid("It is not a verified success, so the right answer is unknown. Use the grader judge.")
    grader.check_target(target)
    results = []
    for message in (message for message in messages if message["role"] == "tool"):
        # Ids repeat in some traces, so each result takes the earliest call that is still open.
        if call := next((call for call in calls if call["id"] == message.get("tool_call_id")), None):
            calls.remove(call)
            results.append(
                {"name": call["name"], "arguments": call["arguments"], "result": message["content"]}
            )
    tools = transcript.tools if transcript else []
    unlisted = sorted({result["name"] for result in results} - {tool["name"] for tool in tools})
    return Task(
        split=split,
        input=run.task,
        target=target,
        feedback=run.feedback if run.is_verified else "",
        tools=[*tools, *({"name": name, "description": "", "parameters": {}} for name in unlisted)],
        tool_results=results,
        digest=digest(run.task),
        run=run,
    )


@dataclass(frozen=True)
class Frame:
    """The sentences that all of a set's tasks start and end with.

    They say nothing about any one task, so entries are chosen, and tasks compared, by what lies between.
    """

    opening: str = ""
    closing: str = ""

    @classmethod
    def of(cls, inputs: Sequence[str]) -> "Frame":
        if len(set(inputs)) < 3:
            return cls()
        start = os.path.commonprefix(inputs)  # noqa: RUF071
        opening = start[: max((found.end() for found in _BREAK.finditer(start)), default=0)]
        end = os.path.commonprefix([text[len(opening) :][::-1] for text in inputs])[::-1]  # noqa: RUF071
        found = _BREAK.search(end)
        return cls(opening, end[found.end() :] if found else "")

    def inside(self, text: str) -> str:
        return text.removeprefix(self.opening).removesuffix(self.closing).strip() or text
