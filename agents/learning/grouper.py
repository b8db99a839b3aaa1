"""The Grouper puts findings in problems: one for each cause, whatever the topic.

It reads a batch at a time, and one batch after another, so two runs that show the same new fault cannot
start a problem each. It only ever places findings: it renames and merges nothing.
"""

from collections.abc import Sequence

from django.db import transaction
from pydantic import BaseModel

from agents import llm
from agents.learning.neighbours import in_own_words
from agents.learning.transcripts import cut_to_tokens
from agents.llm.schemas import Schema, one_of, record, some, text
from playbooks.models import Finding, Playbook, Problem, Verdict
from playbooks.privacy import scrub
from playbooks.problems import findings
from playbooks.text import digest, embeddings, excerpt, plural

COMPARED = 500  # The newest problems, among which those near a batch are looked for.


class Group(BaseModel):
    findings: list[int]
    problem: int = 0
    title: str = ""
    description: str = ""
    remedy: str = ""


class Groups(BaseModel):
    groups: list[Group]


def place_plain(playbook: Playbook, unplaced: Sequence[Finding]) -> list[Finding]:
    """Place the findings that need no model, and return the rest.

    Those are lessons that came with no fault, while one run is enough for a fix. Equal texts share a problem.
    """
    if playbook.min_support > 1 or all(finding.mistake for finding in unplaced):
        return list(unplaced)
    with transaction.atomic():
        playbook.lock()
        plain = _still_unplaced(playbook, [finding for finding in unplaced if not finding.mistake])
        findings.place({finding: _problem_by_text(playbook, finding) for finding in plain})
    return [finding for finding in unplaced if finding.mistake]


def group_batch(playbook: Playbook) -> int:
    """Place the oldest findings that wait. Returns how many there were."""
    model = llm.model_for(playbook, "curator")
    waiting = list(findings.awaited(playbook).filter(problem=None)[: model.profile.grouper_findings])
    if not waiting:
        return 0
    are_tips = _is_tip(waiting[0])
    batch = [finding for finding in waiting if _is_tip(finding) == are_tips]
    known = _candidates(playbook, batch, are_tips, model.profile.grouper_problems)
    groups = _ask(playbook, model, batch, known, are_tips)
    with transaction.atomic():
        playbook.lock()
        unplaced = {finding.pk: finding for finding in _still_unplaced(playbook, batch)}
        places: dict[Finding, Problem] = {}
        for group in groups:
            members = [unplaced[pk] for n in group.findings if (pk := batch[n - 1].pk) in unplaced]
            if members:
                problem = known[group.problem - 1] if group.problem else _create(playbook, group, are_tips)
                _fill_in(problem, group)
                places |= dict.fromkeys(members, problem)
        findings.place(places)
    return len(batch)


def describe(problem: Problem, tokens: int = 150) -> str:
    """For a model that is to recognise it. What reviewers wrote about it counts as part of it."""
    said = [cut_to_tokens(problem.description, tokens)]
    comments = sorted(problem.comments.all(), key=lambda comment: comment.pk)[-2:]
    said += [f"A reviewer says: {cut_to_tokens(comment.text, tokens // 2)}" for comment in comments]
    return " ".join(f"{problem.title.rstrip('.')}. {' '.join(said)}".split())


def _ask(
    playbook: Playbook, model: llm.Model, batch: Sequence[Finding], known: Sequence[Problem], are_tips: bool
) -> list[Group]:
    def check(reply: Groups) -> None:
        named = sorted(number for group in reply.groups for number in group.findings)
        if named != list(range(1, len(batch) + 1)):
            raise ValueError(f"each finding from 1 to {len(batch)} must be in exactly one group.")
        for group in reply.groups:
            if not 0 <= group.problem <= len(known):
                raise ValueError(f"there is no problem {group.problem}; use 0 for a new one.")
            if group.findings and not (group.problem or group.title.strip()):
                raise ValueError("a new problem needs a title.")

    problems = (
        f"P{number} (cause: {problem.cause}; {plural(problem.run_count, 'run')}) {describe(problem)}"
        for number, problem in enumerate(known, 1)
    )
    system, user = model.profile.render(
        "grouper",
        are_tips=are_tips,
        problems="\n".join(problems),
        findings="\n".join(f"{number}. {_show(finding)}" for number, finding in enumerate(batch, 1)),
    )
    conversation = llm.Conversation("grouper", system, playbook=playbook, model=model)
    conversation.say(user)
    return conversation.structured(Groups, check, model.profile.schema(_narrow_schema(len(known)))).groups


def _narrow_schema(known: int) -> Schema:
    """A small model is given one finding at a time."""
    group = record(findings=some(one_of([1]), 1, 1), title=text(100), problem=one_of(range(known + 1)))
    return record(groups=some(group, 1, 1))


def _show(finding: Finding) -> str:
    lessons = [f"Lesson: {in_own_words(finding.reflection.lessons[index])}" for index in finding.lessons]
    what = finding.mistake or ("" if _is_tip(finding) else finding.reflection.diagnosis)
    said = [f"(cause: {finding.cause})", what, *lessons]
    return cut_to_tokens(" ".join(" ".join(said).split()), 400)


def _candidates(playbook: Playbook, batch: Sequence[Finding], are_tips: bool, most: int) -> list[Problem]:
    """All of them if they are few. Otherwise the largest, and those worded most like the batch."""
    alive = playbook.problems.filter(merged_into=None).exclude(kind=Problem.Kind.TOOL_ERROR, run_count__lt=2)
    alike = alive.filter(kind=Problem.Kind.TIP) if are_tips else alive.exclude(kind=Problem.Kind.TIP)
    alike = alike.prefetch_related("comments")
    problems = list(alike.order_by("-pk")[:COMPARED])
    if len(problems) > most:
        asked = embeddings.embed_all([_show(finding) for finding in batch])
        nearness = (embeddings.embed_all([describe(problem) for problem in problems]) @ asked.T).max(axis=1)
        nearest = [problems[index] for index in (-nearness).argsort()]
        problems = list(dict.fromkeys([*alike.order_by("-run_count", "pk")[: most // 3], *nearest]))[:most]
    return sorted(problems, key=lambda problem: problem.pk)


def _still_unplaced(playbook: Playbook, wanted: Sequence[Finding]) -> list[Finding]:
    return list(findings.awaited(playbook).filter(problem=None, pk__in=[finding.pk for finding in wanted]))


def _is_tip(finding: Finding) -> bool:
    """Lessons that follow from no fault are advice, unless they are all that explains a failure or harm."""
    if finding.mistake:
        return False
    if finding.reflection.findings.exclude(mistake="").exists():
        return True
    return (
        finding.run.success is not False and not finding.run.evidence.filter(verdict=Verdict.HARMFUL).exists()
    )


def _create(playbook: Playbook, group: Group, is_tip: bool) -> Problem:
    kind = Problem.Kind.TIP if is_tip else Problem.Kind.FAULT
    return playbook.problems.create(kind=kind, title=excerpt(scrub(playbook, group.title), 200))


def _fill_in(problem: Problem, group: Group) -> None:
    """Only what is still blank, and that no person has cleared."""
    for name in ("description", "remedy"):
        if said := excerpt(scrub(problem.playbook, getattr(group, name)), 1000):
            blank = Problem.objects.filter(pk=problem.pk, **{name: ""}).exclude(edited__contains=[name])
            blank.update(**{name: said})


def _problem_by_text(playbook: Playbook, finding: Finding) -> Problem:
    reflection = finding.reflection
    lessons = [in_own_words(reflection.lessons[index]) for index in finding.lessons]
    harmful = finding.run.evidence.filter(verdict=Verdict.HARMFUL).order_by("entry_id")
    signature = digest(*lessons, *harmful.values_list("entry__key", flat=True))
    kind = Problem.Kind.TIP if _is_tip(finding) else Problem.Kind.FAULT
    fields = {"kind": kind, "title": excerpt(reflection.diagnosis, 200)}
    return playbook.problems.get_or_create(signature=digest(kind, signature), defaults=fields)[0]
