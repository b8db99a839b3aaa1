"""How each arm learns from a batch of tasks. Each step looks for its result first, so it can be redone."""

from collections.abc import Sequence
from functools import partial

from django.db import transaction
from pydantic import BaseModel

from agents import llm
from agents.experiments.answers import UNUSABLE, ExperimentState, calls_for, copy_of
from agents.experiments.copies import EXPERIMENT, apply_pending
from agents.experiments.learning.curators import Subject, curate_all
from agents.experiments.models import Arm, Attempt, Task
from agents.learning import cases, fixes, grouper
from agents.learning.neighbours import in_own_words
from agents.learning.reflector import reflect
from agents.learning.transcripts import cut_to_tokens
from agents.llm.schemas import Said
from playbooks.limits import MAX_ENTRY_CHARS
from playbooks.models import Finding, Op, Origin, Playbook, Problem, Reflection, Run
from playbooks.privacy import scrub
from playbooks.problems import findings
from playbooks.review import proposals
from playbooks.review.drafts import Draft
from playbooks.runs import record
from playbooks.serving import snapshots
from playbooks.traces import Outcome, Trace
from playbooks.traces.messages import Message

Batch = Sequence[tuple[int, Task]]  # Each task comes with its step, which is its place in the order.


def learn_from(state: ExperimentState, arm: Arm, batch: Batch, phase: str) -> None:
    """The whole batch is answered, and graded, before anything is learned from any of it."""
    if arm.kind == Arm.Kind.EXAMPLES and phase == "train":
        _add_examples(state, arm, [task for _, task in batch])
        return
    answered = state.map(lambda item: state.answer(arm, item[1], phase, item[0]), batch)
    attempts = [attempt for attempt in answered if not attempt.learned]
    usable = [attempt for attempt in attempts if not attempt.error]
    if arm.kind == Arm.Kind.EXAMPLES:
        _add_examples(state, arm, [attempt.task for attempt in attempts])
    elif arm.kind == Arm.Kind.REWRITE:
        _rewrite(state, arm, usable)
    else:
        for attempt in usable:  # Runs are numbered in the tasks' order, whichever thread is quickest.
            _run_of(state, attempt)
        study = _skip_reflector if arm.kind == Arm.Kind.NO_REFLECTOR else _reflect
        reflections = state.map(partial(study, state), usable)
        studied = {each: attempt for attempt, each in zip(usable, reflections, strict=True) if each}
        if state.options.learns_by_problems(arm.kind):
            _learn_by_problems(state, arm, studied)
        else:
            curate_all(state, arm, [_task_subject(attempt, each) for each, attempt in studied.items()])
    with transaction.atomic():
        copy = copy_of(arm)
        apply_pending(copy)
        for attempt in attempts:
            attempt.learned, attempt.entries_after, attempt.tokens_after = True, copy.entry_count, copy.tokens
            attempt.save()


def outcome_for(state: ExperimentState, attempt: Attempt) -> Outcome | None:
    """All that learning is told. Without labels, that is only the opinion of a judge who saw no label."""
    if state.options.labels:
        return Outcome(attempt.success, attempt.source, attempt.score, attempt.feedback, attempt.task.target)
    if attempt.source == "model":
        return Outcome(attempt.success, attempt.source, attempt.score, attempt.feedback)
    return None


def _run_of(state: ExperimentState, attempt: Attempt) -> Run:
    task, frame = attempt.task, state.frames[attempt.task.task_set_id]
    instructions = "\n".join(filter(None, [task.task_set.instructions, frame.opening, frame.closing])).strip()
    system: list[Message] = [{"role": "system", "content": instructions}] if instructions else []
    request = frame.inside(task.input)
    trace = Trace(
        id=attempt.run_id,
        task=request,
        messages=[*system, {"role": "user", "content": request}, *attempt.messages],
        tools=task.tools,
        outcome=outcome_for(state, attempt),
        cited=attempt.cited,
        context_id=attempt.context_id,
    )
    return record.record_run(copy_of(attempt.arm), trace, EXPERIMENT, reflect=False)[0]


def _reflect(state: ExperimentState, attempt: Attempt) -> Reflection | None:
    """On a failure the agent tries again with the lessons. The Curator gets the last reflection only."""
    kept, latest = None, attempt
    rounds = state.options.rounds or 0
    for number in range(rounds + 1):
        run = _run_of(state, latest)
        if run.status == Run.Status.REFLECTED:
            return None
        try:
            with calls_for(latest, "learn"):
                reflection = Reflection.objects.filter(run=run).first() or reflect(run)
        except UNUSABLE as error:
            attempt.learning_error = "" if kept else scrub(run.playbook, str(error))
            break
        if reflection is None or (kept and not reflection.lessons):
            break
        kept = reflection
        if number == rounds or run.success is not False or not kept.lessons:
            break
        hints = "\n".join(map(in_own_words, kept.lessons))
        latest = state.answer(attempt.arm, attempt.task, attempt.phase, attempt.step, number + 1, hints)
        if latest.success or latest.error:
            break
    return kept


def _skip_reflector(state: ExperimentState, attempt: Attempt) -> Reflection | None:
    """With no Reflector, the Curator is given the attempt itself in place of a lesson."""
    run = _run_of(state, attempt)
    lesson = {
        "when": f"the task is like “{cut_to_tokens(run.task, 600)}”",
        "do": _correction(run.expected, run.feedback) or f"answer {attempt.answer}",
        "why": f"The agent answered {attempt.answer}. {attempt.reasoning}",
        "lines": [],
    }
    fields = {"version": run.version, "diagnosis": "Nobody reflected on this run.", "lessons": [lesson]}
    return Reflection.objects.get_or_create(run=run, defaults=fields)[0]


def _task_subject(attempt: Attempt, reflection: Reflection) -> Subject:
    def read_case() -> cases.Case | None:
        reflection.run.playbook = copy_of(attempt.arm)
        return None if reflection.run.status == Run.Status.REFLECTED else cases.of_reflection(reflection)

    def give_up(error: Exception) -> None:
        attempt.learning_error = scrub(reflection.run.playbook, str(error))

    return Subject(attempt, read_case, give_up)


def _learn_by_problems(state: ExperimentState, arm: Arm, studied: dict[Reflection, Attempt]) -> None:
    """As a live playbook learns: group the batch's findings, then curate each problem that they joined."""
    copy = copy_of(arm)
    taught = {reflection.run_id: attempt for reflection, attempt in studied.items()}
    _renumber_findings(copy, list(studied))
    # Only unfinished runs are grouped. That leaves out a task's earlier rounds, so a task counts once.
    copy.runs.filter(pk__in=taught, status=Run.Status.SKIPPED).update(status=Run.Status.REFLECTING)
    awaited = findings.awaited(copy).filter(reflection__run__in=taught)

    def give_up(lost: Sequence[Finding], error: Exception) -> None:
        with transaction.atomic():
            copy.lock()
            for finding in lost:
                attempt = taught[finding.run.pk]
                attempt.learning_error = scrub(copy, str(error))
                attempt.save(update_fields=["learning_error"])
            findings.settle(lost, Finding.State.HELD)

    while unplaced := list(awaited.filter(problem=None)):
        try:
            with calls_for(taught[unplaced[0].run.pk], "learn"):
                grouper.group_batch(copy)
        except UNUSABLE as error:
            give_up(unplaced, error)

    def subject(problem: Problem) -> Subject:
        theirs = list(awaited.filter(problem=problem))

        def read_case() -> cases.Case | None:
            problem.playbook = copy_of(arm)
            found = fixes.case_or_support(problem)
            return found if isinstance(found, cases.Case) else None

        return Subject(taught[theirs[0].run.pk], read_case, partial(give_up, theirs))

    problems = copy.problems.filter(pk__in=awaited.values("problem")).order_by("pk")
    curate_all(state, arm, [subject(problem) for problem in problems])
    with transaction.atomic():
        copy.lock()
        findings.finish(studied)


@transaction.atomic
def _renumber_findings(copy: Playbook, reflections: Sequence[Reflection]) -> None:
    """Prompts list findings by id. That is to be the tasks' order, not the order in which replies came."""
    copy.lock()
    stored = Finding.objects.filter(reflection__in=reflections)
    if stored.exclude(problem=None, state=Finding.State.NEW).exists():
        return  # The batch is being resumed, and its grouping has begun.
    ordered = sorted(stored.order_by("pk"), key=lambda finding: reflections.index(finding.reflection))
    stored.delete()
    for finding in ordered:
        finding.pk = None
    Finding.objects.bulk_create(ordered)


def _add_examples(state: ExperimentState, arm: Arm, tasks: Sequence[Task]) -> None:
    """Solved tasks become entries, so that they are chosen and served exactly as lessons are."""
    copy = copy_of(arm)
    for task in tasks:
        request = state.request(task)
        text = scrub(copy, f"Task: {request}\nRight answer: {task.target}")[-MAX_ENTRY_CHARS:]
        if not copy.entries.live().filter(revision__content=text).exists():
            proposals.propose(
                copy, Draft(Op.ADD, section="Examples", content=text), EXPERIMENT, Origin.EXPERIMENT
            )
    apply_pending(copy)


class Rewritten(BaseModel):
    playbook: Said


def _rewrite(state: ExperimentState, arm: Arm, attempts: Sequence[Attempt]) -> None:
    """A model writes the whole playbook afresh. This is what deltas avoid, and it is here to be compared."""
    copy = copy_of(arm)
    if not attempts or copy.deltas.pending().exists():
        return
    entries = snapshots.current(copy).entries
    old = "\n".join(entry.content for entry in entries)
    profile = llm.model_for(copy, "curator").profile
    accounts = [cut_to_tokens(_account(state, attempt), profile.rewriter_tokens) for attempt in attempts]
    system, user = profile.render("rewriter", playbook=old, attempts="\n\n".join(accounts))
    try:
        with calls_for(attempts[0], "learn"):
            new = scrub(copy, llm.ask("curator", system, user, Rewritten, playbook=copy).playbook)
    except UNUSABLE as error:
        for attempt in attempts:
            attempt.learning_error = scrub(copy, str(error))
        return
    keys = [entry.key for entry in entries]
    if new != old:
        draft = Draft(proposals.op_for(keys), keys, "Playbook", content=new[:MAX_ENTRY_CHARS], pinned=True)
        proposals.propose(copy, draft, EXPERIMENT, Origin.EXPERIMENT)


def _account(state: ExperimentState, attempt: Attempt) -> str:
    outcome = outcome_for(state, attempt)
    request = state.request(attempt.task)
    account = f"Task: {request}\nThe agent answered: {attempt.answer}\n"
    if outcome:
        account += f"That was {'right' if outcome.success else 'wrong'}. "
        account += _correction(outcome.expected, outcome.feedback)
    return account


def _correction(expected: str, feedback: str) -> str:
    """The outcome in words, for the two arms that have no Reflector to read it."""
    if not expected:
        return feedback
    return f"The right answer is: {expected}\n{feedback}".strip()
