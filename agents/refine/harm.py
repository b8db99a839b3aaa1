"""Proposing to revise or remove entries that were measured, or repeatedly judged, to do harm."""

from contextlib import suppress
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Q, QuerySet

from agents import llm
from agents.refine.judge import Judge
from agents.refine.wording import MergedText
from playbooks.actors import UPKEEP
from playbooks.errors import Conflict, Invalid
from playbooks.models import (
    VERIFIED,
    Delta,
    Entry,
    Evidence,
    Kind,
    Op,
    Origin,
    Playbook,
    Run,
    Status,
    Verdict,
)
from playbooks.privacy import scrub
from playbooks.review import counters, proposals, support
from playbooks.review.drafts import Draft
from playbooks.text import count_tokens, excerpt, plural

FINDING = "harmful"
LEAST_VERDICTS = 3
RUNS_ATTACHED = 100  # Each pass attaches this many of the newest runs.
MOST_REVISED_TOKENS = 2000


@dataclass
class Case:
    entry: Entry
    evidence: str
    runs: list[Run]
    reasons: list[str]
    has_helped: bool


def propose_for_harmful(playbook: Playbook, *, use_model: bool = True) -> int:
    """Returns how many deltas are new. One that is pending or was rejected only gains the new runs."""
    judge = Judge(playbook, use_model=use_model)
    suspects = playbook.entries.live().worded().filter(revision__pinned=False).exclude(effect_verdict="helps")
    suspects = suspects.filter(Q(effect_verdict="hurts") | Q(harmful__gte=LEAST_VERDICTS)).order_by("pk")
    cases = list(filter(None, map(_case, suspects)))
    withdraw(playbook, FINDING, [case.entry.key for case in cases])
    proposed = 0
    for case in cases:
        with suppress(Conflict, Invalid):  # A reviewer changed the entry meanwhile.
            proposed += _propose(playbook, case, judge)
    judge.finish()
    return proposed


def untouched(playbook: Playbook) -> QuerySet[Delta]:
    """Upkeep's own undecided deltas that no person has worked on."""
    return playbook.deltas.undecided().filter(origin=Origin.UPKEEP, editor="", comments=None, parts=None)


@transaction.atomic
def withdraw(playbook: Playbook, finding: str, still_true_of: list[str]) -> None:
    """Clear away the proposals for a finding that no longer holds for all their entries."""
    playbook.lock()
    outdated = (
        untouched(playbook).filter(detail__finding=finding).exclude(targets__contained_by=still_true_of)
    )
    outdated.update(status=Status.DELETED, reason="The evidence for it no longer holds.")


def _case(entry: Entry) -> Case | None:
    helpful, harmful = entry.helpful, entry.harmful
    rows = Evidence.objects.filter(entry=entry, revision__digest=entry.current.digest)
    if entry.revisions.exclude(digest=entry.current.digest).exists():
        # The counters include verdicts on earlier wordings, which this one may have been written to fix.
        counts = dict(rows.values_list("verdict").annotate(Count("pk")))
        helpful, harmful = counts.get(Verdict.HELPFUL, 0), counts.get(Verdict.HARMFUL, 0)
    elif entry.effect_verdict != "hurts" and harmful <= helpful:
        return None
    else:
        rows = counters.one_row_a_run(counters.with_merged_parts(entry))
    blamed = Q(verdict=Verdict.HARMFUL)
    said = []
    if entry.effect_verdict == "hurts":
        said.append(_measured(entry))
        blamed |= Q(served=True, run__success=False, run__source__in=VERIFIED)
    if harmful >= LEAST_VERDICTS and harmful > helpful:
        imported = " (imported counts included)" if entry.opening.get("harmful") else ""
        said.append(f"Judged harmful in {plural(harmful, 'run')} and helpful in {helpful:,}{imported}.")
    if not said:
        return None
    newest = list(rows.filter(blamed).select_related("run").order_by("-run_id")[:RUNS_ATTACHED])
    reasons = [
        excerpt(row.reason, 300) for row in newest if row.reason and row.model_verdict == Verdict.HARMFUL
    ]
    reasons = list(dict.fromkeys(reasons))[:8]
    if reasons:
        said.append("The Reflector said: " + " ".join(f"“{reason}”" for reason in reasons[:3]))
    return Case(entry, " ".join(said), [row.run for row in newest], reasons, helpful > 0)


def _measured(entry: Entry) -> str:
    estimate, low, high = (f"{100 * entry.effect[name]:+.0f}" for name in ("estimate", "low", "high"))
    return (
        f"Measured to hurt: serving it changes success by {estimate} points ({low} to {high}), over "
        f"{entry.effect['served_runs']:,} runs with it and {entry.effect['withheld_runs']:,} without."
    )


def _propose(playbook: Playbook, case: Case, judge: Judge) -> bool:
    entry = case.entry
    runs: dict[Run, list[int]] = {run: [] for run in case.runs}
    with transaction.atomic():
        playbook.lock()
        earlier = playbook.deltas.light().filter(base=[entry.current.pk], detail__finding=FINDING)
        for delta in earlier.order_by("-pk"):
            if support.surviving_delta(delta).status in (Status.PENDING, Status.REJECTED):
                support.add(delta, runs)
                untouched(playbook).filter(pk=delta.pk).update(rationale=case.evidence)
                return False
    draft = Draft(Op.REMOVE, [entry.key], rationale=case.evidence, base=[entry.current.pk])
    draft.detail = {"finding": FINDING}
    if content := _revision(case, judge):
        draft.op, draft.content = Op.REVISE, content
    with transaction.atomic():
        playbook.lock()
        # Harm is the stronger reason, and the entry's text must not live on in a merge.
        weaker = untouched(playbook).filter(targets__contains=[entry.key]).exclude(detail__finding=FINDING)
        weaker.update(status=Status.DELETED, reason=f"{entry.key} has since been found harmful.")
        delta = proposals.propose(playbook, draft, UPKEEP, Origin.UPKEEP, runs)
        # It may have joined the rejected removal of an entry that was then merely unused.
        untouched(playbook).filter(pk=delta.pk).update(rationale=case.evidence, detail=draft.detail)
    return delta.status == Status.PENDING and delta.origin == Origin.UPKEEP


def _revision(case: Case, judge: Judge) -> str:
    """An entry that has also helped is worth mending, if a large model is there to draft it."""
    wording, playbook = case.entry.current, judge.playbook
    if not (case.has_helped and case.reasons and judge.is_working) or llm.why_waiting(playbook, "curator"):
        return ""
    profile = llm.model_for(playbook, "curator").profile
    is_too_long = wording.kind == Kind.DOCUMENT or count_tokens(wording.content) > MOST_REVISED_TOKENS
    if is_too_long or profile.is_small:
        return ""
    system, user = profile.render("mend", content=wording.content, reasons="\n".join(case.reasons))
    try:
        content = scrub(
            playbook, llm.ask("curator", system, user, MergedText, playbook=playbook).content
        ).strip()
    except llm.ModelError as error:
        judge.note(error)
        return ""
    return "" if content == wording.content else content
