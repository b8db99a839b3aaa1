"""Getting one graded answer, and never paying for it twice."""

import json
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from contextvars import copy_context
from datetime import timedelta
from typing import Any, TypeVar

from django.db import connection
from django.db.models import Sum
from django.utils import timezone

from agents import llm
from agents.experiments import endpoints, generator
from agents.experiments.generator import Work
from agents.experiments.models import Arm, Attempt, Experiment, Task
from agents.experiments.options import Options
from agents.experiments.tasks import graders
from agents.experiments.tasks.task_sets import Frame
from agents.llm.choice import usable_model
from agents.models import ModelCall
from agents.shutdown import stopping
from playbooks.models import Playbook
from playbooks.privacy import scrub
from playbooks.serving.context import Prepared
from playbooks.text import digest

Item = TypeVar("Item")
Result = TypeVar("Result")

# These concern one task. Any other failure would meet the next task too, and stops the experiment.
UNUSABLE = (llm.BadReply, llm.ContextOverflow)
GRADED = ("answer", "reasoning", "cited", "messages", "success", "score", "source", "feedback")
REUSED = (*GRADED, "input_tokens", "output_tokens", "cost")


class Stopped(Exception):
    """The experiment was cancelled or deleted, or handed to another job."""


class ExperimentState:
    """An experiment in progress: its tasks, its agent and its limits."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self.options = experiment, Options(**experiment.options)
        ids = [pk for split in experiment.task_ids.values() for pk in split]
        found = Task.objects.defer("embedding").prefetch_related("task_set").in_bulk(ids)
        self.tasks = {
            split: [found[pk] for pk in pks if pk in found] for split, pks in experiment.task_ids.items()
        }
        self.frames = {pk: frame_of(pk) for pk in {task.task_set_id for task in found.values()}}
        self.endpoint = endpoints.endpoint_of(experiment.playbook) if self.options.own_agent else None
        spec = experiment.role_models.get("generator")
        self.model = usable_model(spec) if spec else None
        self.batch_size = self.options.batch_size or 1
        self._calls = ModelCall.objects.filter(label=experiment.label).count()
        self._counting = threading.Lock()

    def check(self) -> None:
        if stopping.is_set():
            raise llm.Paused("Its worker is shutting down.")
        mine = Experiment.objects.filter(pk=self.experiment.pk, job=self.experiment.job_id)
        if not mine.filter(status=Experiment.Status.RUNNING).exists():
            raise Stopped

    def before_call(self) -> None:
        self.check()
        with self._counting:
            if self.options.max_calls and self._calls >= self.options.max_calls:
                raise llm.CapReached(f"Stopped at the cap of {self.options.max_calls:,} model calls.")
            self._calls += 1

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Work in parallel, and return the results in order.

        After a failure the calls in flight still finish, so that their answers are stored.
        """
        if self.batch_size == 1 or len(items) == 1:
            return [work(item) for item in items]

        def in_thread(item: Item) -> Result:
            try:
                return work(item)
            finally:
                connection.close()

        pool = ThreadPoolExecutor(self.batch_size, "experiment")
        try:
            futures = [pool.submit(copy_context().run, in_thread, item) for item in items]
            return [future.result() for future in futures]
        finally:
            pool.shutdown(cancel_futures=True)

    def request(self, task: Task) -> str:
        """The task without the sentences that its whole set shares."""
        return self.frames[task.task_set_id].inside(task.input)

    def answer_all(self, arm: Arm, tasks: Sequence[Task], phase: str, step: int = 0) -> list[Attempt]:
        stored = arm.attempts.filter(phase=phase, step=step).defer("messages")
        known = {attempt.task_id: attempt for attempt in stored}
        missing = [task for task in tasks if task.pk not in known]
        for attempt in self.map(lambda task: self.answer(arm, task, phase, step), missing):
            known[attempt.task_id] = attempt
        return [known[task.pk] for task in tasks]

    def answer(self, arm: Arm, task: Task, phase: str, step: int, round: int = 0, hints: str = "") -> Attempt:
        place = {"arm": arm, "task": task, "phase": phase, "step": step, "round": round}
        if attempt := Attempt.objects.filter(**place).first():
            attempt.arm, attempt.task = arm, task
            return attempt
        self.check()
        copy = copy_of(arm)
        context = generator.context_for(copy, self.request(task), self.model)
        attempt = Attempt(
            **place,
            release=copy.release,
            served=[entry.key for entry in context.served],
            context_tokens=context.record.tokens,
            fingerprint=self._fingerprint(task, context.text, hints),
        )
        is_learning = step > 0 and phase != "val"
        # Reuse while learning would make one arm's learning look cheaper than another's.
        if not is_learning and (earlier := self._earlier(attempt)):
            attempt.reused = True
            for name in REUSED:
                setattr(attempt, name, getattr(earlier, name))
        else:
            self._ask(attempt, copy, context, hints)
        if is_learning:  # The attempt will become a run, which refers to this context.
            context.record.save(force_insert=True)
            attempt.context_id = str(context.record.pk)
        attempt.save()
        return attempt

    def answer_aside(self, arm: Arm, task: Task, context: Prepared, step: str) -> Attempt:
        """A graded answer that is not stored and counts in no score. `step` names its calls."""
        self.check()
        attempt = Attempt(arm=arm, task=task, served=[entry.key for entry in context.served])
        with llm.scope(step=step):
            self._grade(attempt, copy_of(arm), context, "")
        return attempt

    def _grade(self, attempt: Attempt, copy: Playbook, context: Prepared, hints: str) -> None:
        task = attempt.task
        try:
            work = self._work(attempt, copy, context, hints)
            outcome = graders.grade(task, work, copy, self.options.labels)
        except UNUSABLE as error:
            attempt.error, attempt.fingerprint = scrub(copy, str(error)), ""
        else:
            found = scrub(copy, vars(work) | vars(outcome))
            for name in GRADED:
                setattr(attempt, name, found[name])

    def _ask(self, attempt: Attempt, copy: Playbook, context: Prepared, hints: str) -> None:
        with calls_for(attempt, "learn" if attempt.round else attempt.phase):
            self._grade(attempt, copy, context, hints)
        calls = ModelCall.objects.filter(
            label=self.experiment.label, step=step_of(attempt, attempt.phase), role="generator"
        )
        sums = calls.aggregate(
            read=Sum("input_tokens", default=0), written=Sum("output_tokens", default=0), dollars=Sum("cost")
        )
        attempt.input_tokens, attempt.output_tokens = sums["read"], sums["written"]
        attempt.cost = sums["dollars"]

    def _work(self, attempt: Attempt, copy: Playbook, context: Prepared, hints: str) -> Work:
        task, instructions = attempt.task, attempt.task.task_set.instructions
        if self.endpoint:
            given = {"context": context.text, "keys": attempt.served, "instructions": instructions}
            return endpoints.ask(
                self.endpoint, {"task": task.input, **given, "hints": hints, "tools": task.tools}
            )
        assert self.model is not None
        tools = [
            llm.Tool(tool["name"], tool["description"], {"type": "object", **tool["parameters"]})
            for tool in task.tools
        ]
        return generator.attempt(
            self.model,
            task.input,
            context.text,
            attempt.served,
            instructions=instructions,
            hints=hints,
            tools=tools,
            run_tool=recorded_results(task),
            playbook=copy,
        )

    def _fingerprint(self, task: Task, context: str, hints: str) -> str:
        instructions = task.task_set.instructions
        asked: Any = [self.endpoint and self.endpoint.updated_at.isoformat(), context, instructions, hints]
        if self.model:
            asked = generator.prompt_for(self.model, task.input, context, instructions, hints)
        judge = self.experiment.role_models.get("judge")
        graded = [judge, self.options.labels] if task.task_set.grader == "judge" else task.task_set.grader
        return digest(json.dumps([str(self.model), asked, graded]))

    def _earlier(self, attempt: Attempt) -> Attempt | None:
        """A stored answer to the very same prompt. Two arms that ask the same then never differ by chance."""
        same = Attempt.objects.filter(task=attempt.task, fingerprint=attempt.fingerprint, reused=False)
        same = same.filter(arm__experiment__playbook=self.experiment.playbook_id)
        if not self.options.reuse:
            same = same.filter(arm__experiment=self.experiment)
        elif self.endpoint:  # A team's own agent changes without notice.
            same = same.filter(created_at__gte=timezone.now() - timedelta(days=1))
        return same.order_by("-pk").first()


def frame_of(task_set_id: int) -> Frame:
    return Frame.of(list(Task.objects.current().filter(task_set=task_set_id).values_list("input", flat=True)))


def copy_of(arm: Arm) -> Playbook:
    """Read afresh, since writing to a playbook changes the object and threads must not share one."""
    return Playbook.objects.select_related("parent").get(pk=arm.copy_id or 0)


def step_of(attempt: Attempt, purpose: str) -> str:
    """Results add up calls by arm and purpose. The other parts keep each task's stored replies apart."""
    return f"{attempt.arm.kind}/{purpose}/{attempt.step}/{attempt.task_id}/{attempt.round}"


def calls_for(attempt: Attempt, purpose: str) -> AbstractContextManager[None]:
    return llm.scope(step=step_of(attempt, purpose))


def recorded_results(task: Task) -> generator.RunTool:
    """Tools are never run: a call gets the results that the task records for it, in order."""
    used: dict[str, int] = defaultdict(int)

    def run(call: llm.ToolCall) -> str:
        named = [item for item in task.tool_results if item["name"] == call.name]
        if not named:
            return "The call was recorded. This task holds no result for it."
        fitting = [item for item in named if item.get("arguments", {}).items() <= call.arguments.items()]
        if not fitting:
            raise generator.ToolError(f"{call.name} has no result for these arguments.")
        key = json.dumps(fitting)
        used[key] += 1
        return str(fitting[min(used[key], len(fitting)) - 1]["result"])

    return run
