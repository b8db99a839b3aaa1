"""How each arm learns from a batch of tasks. Each step looks for its result first, so it can be redone."""

from collections.abc import Sequence
from functools import partial

from django.db import transaction
from pydantic import BaseModel

from agents import llm
from agents.experiments.answers import UNUSABLE, ExperimentState, calls_for, copy_of
from agents.experiments.copies import EXPERIMENT, apply_pending
from agents.experiments.models import Arm, Attempt, Task
from agents.learning import fixes, grouper
from agents.learning.curator import curate
from agents.learning.neighbours import in_own_words
from agents.learning.reflector import reflect
from agents.learning.transcripts import cut_to_tokens
from agents.llm.schemas import Said
from playbooks.limits import MAX_ENTRY_CHARS
from playbooks.models import Finding, Op, Origin, Reflection, Run
from playbooks.privacy import scrub
from playbooks.problems import findings
from playbooks.review import proposals
from playbooks.review.drafts import Draft
from playbooks.runs import record
from playbooks.serving import snapshots
from playbooks.traces import Outcome, Trace
from playbooks.traces.messages import Message

Batch = Sequence[tuple[int, Task]]  # Each task comes with its step, which is its place in the order.
MIN_SUPPORT = 2  # In the arm that learns by problems.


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
    elif arm.kind == Arm.Kind.PROBLEMS:
        reflections = state.map(partial(_reflect, state), usable)
        _learn_by_problems(arm, usable, reflections)
    else:
        study = _reflect if arm.kind == Arm.Kind.RESULT else _skip_reflector
        # Curators take turns, so that each sees what the one before added.
        for attempt, reflection in zip(usable, state.map(partial(study, state), usable), strict=True):
            if reflection:
                _curate(attempt, reflection)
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


def _curate(attempt: Attempt, reflection: Reflection) -> None:
    copy = reflection.run.playbook = copy_of(attempt.arm)
    apply_pending(copy)  # This includes deltas that were left pending by a crash.
    try:
        if reflection.run.status != Run.Status.REFLECTED:
            with calls_for(attempt, "learn"):
                curate(reflection)
    except UNUSABLE as error:
        attempt.learning_error = scrub(copy, str(error))


def _learn_by_problems(
    arm: Arm, attempts: Sequence[Attempt], reflections: Sequence[Reflection | None]
) -> None:
    """As a live playbook learns: group the batch's findings, then curate each problem that they joined."""
    copy = copy_of(arm)
    taught = {each.run_id: attempt for attempt, each in zip(attempts, reflections, strict=True) if each}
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
    for problem in copy.problems.filter(pk__in=awaited.values("problem")).order_by("pk"):
        apply_pending(copy_of(arm))  # Each Curator sees what the one before added.
        theirs = list(awaited.filter(problem=problem))
        try:
            with calls_for(taught[theirs[0].run.pk], "learn"):
                fixes.fix_problem(problem)
        except UNUSABLE as error:
            give_up(theirs, error)
    with transaction.atomic():
        copy.lock()
        findings.finish(filter(None, reflections))


def _add_examples(state: ExperimentState, arm: Arm, tasks: Sequence[Task]) -> None:
    """Solved tasks become entries, so that they are chosen and served exactly as lessons are."""
    copy = copy_of(arm)
    for task in tasks:
        request = state.frames[task.task_set_id].inside(task.input)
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
    request = state.frames[attempt.task.task_set_id].inside(attempt.task.input)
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
