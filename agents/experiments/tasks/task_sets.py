"""Making task sets from files or from runs, and correcting and removing their tasks."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from django.db import transaction
from django.db.models import Count, F, Q, QuerySet

from agents.experiments.models import Attempt, Experiment, Split, Task, TaskSet
from agents.experiments.tasks.graders import Grader, calls_made, parse_grader
from agents.experiments.tasks.task_files import TaskFile, checked_task
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.limits import clean
from playbooks.models import Playbook, Run, Transcript
from playbooks.text import digest, excerpt, plural
from playbooks.text.files import Flaw

EDITABLE = ("input", "target", "split", "feedback")
_DETAILS = ("feedback", "tools", "tool_results")
_BREAK = re.compile(r"\n\s*|[.:?!]\s+")


@dataclass(frozen=True)
class Added:
    task_set: TaskSet
    new: int
    repeats: int
    overlap: int  # Tasks whose input is also in a later split. Experiments leave those out.
    corrected: int = 0

    def __str__(self) -> str:
        told = f"Added {plural(self.new, 'task')} to {self.task_set}"
        told += f", and corrected {self.corrected:,}" if self.corrected else ""
        told += f"; {self.repeats:,} were there already." if self.repeats else "."
        if self.overlap:
            told += f" Experiments will leave out {plural(self.overlap, 'task')} that a later split repeats."
        return told


@dataclass
class Plan:
    """What adding some tasks would do to a set."""

    fingerprint: str = ""  # Of the tasks, their grader and the versions that they would replace.
    new: list[Task] = field(default_factory=list)
    corrections: list[tuple[Task, Task]] = field(default_factory=list)  # The old version, then the new.
    outdated: list[Task] = field(default_factory=list)  # Further answers that the set has to the same tasks.
    repeats: int = 0

    @property
    def retiring(self) -> list[int]:
        return [old.pk for old, _ in self.corrections] + [old.pk for old in self.outdated]


def usable_by(playbook: Playbook | None) -> QuerySet[TaskSet]:
    """A playbook's own sets, then the shared ones."""
    sets = TaskSet.objects.filter(Q(playbook=playbook) | Q(playbook=None))
    return sets.order_by(F("playbook").asc(nulls_last=True), "name")


def with_counts(sets: QuerySet[TaskSet]) -> QuerySet[TaskSet]:
    return sets.annotate(
        **{
            split: Count("tasks", filter=Q(tasks__split=split, tasks__is_retired=False))
            for split in Split.values
        }
    )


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


def plan_tasks(playbook: Playbook | None, name: str, tasks: Sequence[Task], grader: Grader) -> Plan:
    """A task replaces those of its split that ask the same and differ in their answer or details."""
    given: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in tasks:
        given[task.split, task.digest].append(task)
    stored = Task.objects.current().filter(task_set__playbook=playbook, task_set__name=clean(name).strip())
    held = defaultdict(list)
    for old in stored.defer("embedding").in_order():
        held[old.split, old.digest].append(old)
    plan, pending, settled = Plan(), [], set()
    for task in tasks:
        alike = held[task.split, task.digest]
        if same := next((other for other in alike if _adds_nothing(task, other)), None):
            plan.repeats += 1
            settled.add(same.pk)
        else:
            alike.append(task)
            pending.append(task)
    for task in pending:
        unsettled = (old for old in held[task.split, task.digest] if old.pk and old.pk not in settled)
        if replaced := next((old for old in unsettled if _corrects(task, old)), None):
            plan.corrections.append((replaced, task))
            settled.add(replaced.pk)
        else:
            plan.new.append(task)
    for key, group in given.items():
        unsettled = (old for old in held[key] if old.pk and old.pk not in settled)
        plan.outdated += [old for old in unsettled if any(_corrects(task, old) for task in group)]
    contents = [[getattr(task, name) for name in (*EDITABLE, *_DETAILS)] for task in tasks]
    plan.fingerprint = digest(json.dumps([str(grader), contents, plan.retiring]))
    return plan


def _adds_nothing(task: Task, other: Task) -> bool:
    has_details = all(
        not getattr(task, name) or getattr(task, name) == getattr(other, name) for name in _DETAILS
    )
    return task.target == other.target and (has_details or task.run_id is not None)


def _corrects(task: Task, old: Task) -> bool:
    """One question can have two right answers: in two runs, or when its tools return different results."""
    if task.run_id is not None:
        return task.run_id == old.run_id
    return task.target == old.target or not task.tool_results or task.tool_results == old.tool_results


@transaction.atomic
def add_tasks(
    playbook: Playbook | None,
    name: str,
    tasks: Sequence[Task],
    actor: Actor,
    grader: Grader,
    instructions: str = "",
    *,
    previewed: str = "",
) -> Added:
    """Add to a playbook's set, or with no playbook to a shared one, creating it if needed.

    `previewed` is the fingerprint of the plan that a person was shown.
    """
    actor.require("review")
    name = clean(name).strip()
    if not 0 < len(name) <= 100 or not name.isprintable() or "/" in name:
        raise Invalid("A task set's name has 1 to 100 characters, and no slash.")
    sets = TaskSet.objects.select_for_update(no_key=True)
    task_set, _ = sets.get_or_create(playbook=playbook, name=name, defaults={"grader": str(grader)})
    plan = plan_tasks(playbook, name, tasks, grader)
    if previewed and previewed != plan.fingerprint:
        raise Conflict("The tasks, their options or the set changed after the preview. Press Preview again.")
    task_set.tasks.filter(pk__in=plan.retiring).update(is_retired=True)
    _change(task_set, grader, clean(instructions).strip() or task_set.instructions)
    for old, task in plan.corrections:
        _succeed(old, task)
    rows = [*plan.new, *(task for _, task in plan.corrections)]
    for task in rows:
        task.task_set = task_set
    Task.objects.bulk_create(rows, batch_size=500)
    told = f"Added {plural(len(plan.new), 'task')} to the task set {name}"
    _record(task_set, actor, told + (f", and corrected {len(plan.retiring):,}" if plan.retiring else ""))
    overlap = task_set.tasks.current().count() - sum(map(len, split_ids(task_set).values()))
    return Added(task_set, len(plan.new), plan.repeats, overlap, len(plan.retiring))


def get_task(task_set: TaskSet, number: int) -> Task:
    """Its current version."""
    if (task := _versions(task_set, number).filter(is_retired=False).first()) is None:
        raise NotFound(f"{task_set} has no task {number}. It may have been removed.")
    return task


@transaction.atomic
def edit_task(
    task_set: TaskSet, number: int, values: Mapping[str, str], actor: Actor, version: int | None = None
) -> Task:
    """Apply those of `values` that differ from the `version` that was seen. Experiments keep the old one."""
    old = _lock_task(task_set, number, actor)
    seen = old if version is None else _versions(task_set, number).filter(pk=version).first()
    if seen is None:
        raise Conflict(f"Task {number} has no version {version}. Open it again.")
    typed = {name: clean(value).replace("\r\n", "\n").strip() for name, value in values.items()}
    changes = {name: value for name, value in typed.items() if value != getattr(seen, name).strip()}
    for name, value in changes.items():
        if getattr(old, name) not in (value, getattr(seen, name)):
            theirs = excerpt(getattr(old, name), 200)
            raise Conflict(f"Someone has since changed this task's {name} to “{theirs}”. Open it again.")
    text, target, split, feedback = (changes.get(name, getattr(old, name)) for name in EDITABLE)
    task = checked_task(text, target, parse_grader(task_set.grader), split)
    _succeed(old, task)
    task.task_set, task.feedback = task_set, feedback
    if all(getattr(task, name) == getattr(old, name) for name in EDITABLE):
        return old
    task_set.tasks.filter(pk=old.pk).update(is_retired=True)
    task.save()
    _record(task_set, actor, f"Edited {task} of the task set {task_set}")
    return task


@transaction.atomic
def remove_task(task_set: TaskSet, number: int, actor: Actor, version: int | None = None) -> None:
    """Experiments that asked it keep their answers."""
    task = _lock_task(task_set, number, actor)
    if version not in (None, task.pk):
        raise Conflict(f"Someone has since edited task {number}. Open it again.")
    task_set.tasks.filter(pk=task.pk).update(is_retired=True)
    _record(task_set, actor, f"Removed {task} from the task set {task_set}")


def _versions(task_set: TaskSet, number: int) -> QuerySet[Task]:
    return task_set.tasks.filter(Q(pk=number, first_version=None) | Q(first_version=number)).defer(
        "embedding"
    )


def _lock_task(task_set: TaskSet, number: int, actor: Actor) -> Task:
    actor.require("review")
    TaskSet.objects.select_for_update(no_key=True).filter(pk=task_set.pk).first()
    return get_task(task_set, number)


def _succeed(old: Task, task: Task) -> None:
    """The new version keeps the details that it does not state, and the run that erasing finds it by."""
    task.first_version, task.run_id = old.number, old.run_id
    task.tools, task.tool_results = task.tools or old.tools, task.tool_results or old.tool_results
    if task.target == old.target:  # Feedback explains one answer.
        task.feedback = task.feedback or old.feedback


def _record(task_set: TaskSet, actor: Actor, summary: str) -> None:
    task_set.tasks.exclude(embedded_with="").update(embedded_with="")  # The shared wording may have changed.
    audit.record(task_set.playbook, actor, "tasks", summary)


def _change(task_set: TaskSet, grader: Grader, instructions: str) -> None:
    if (task_set.grader, task_set.instructions) == (str(grader), instructions):
        return
    if task_set.tasks.filter(attempts__isnull=False).exists() or task_set.experiments.exists():
        raise Conflict(
            f"Experiments have used {task_set} with the grader {task_set.grader}, so its grader and "
            "instructions are fixed. Use a new name."
        )
    for target in task_set.tasks.current().values_list("target", flat=True):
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
    rows = list(task_set.tasks.current().in_order().values_list("pk", "split", "digest"))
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
            reading.problems.append(Flaw(f"run {run}", str(error)))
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
