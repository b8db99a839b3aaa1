"""Proposing merges of live entries that say the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Count, Max, Q

from agents import checkpoints, llm
from agents.locks import wait_for_lock
from agents.refine import nearness, wording
from agents.refine.harm import untouched
from agents.refine.judge import Judge, holds, identity
from playbooks.actors import UPKEEP
from playbooks.errors import Conflict, Invalid
from playbooks.models import Kind, Op, Origin, Playbook, Status
from playbooks.rendering import Served
from playbooks.review import proposals, similarity
from playbooks.review.drafts import Draft
from playbooks.serving import snapshots
from playbooks.serving.snapshots import Snapshot
from playbooks.text import diffs, excerpt, sentences

VERY_CLOSE, CANDIDATES = 0.8, 8  # The cosine from which entries go to the judge, and how many go with one.
MOST_WORDINGS = 5  # More are too many to check in one merge. The rest follow once it is decided.
MOST_TARGETS = 1000


@dataclass(eq=False)
class Copies:
    """Live entries with one wording."""

    row: int  # Where the first one is in the snapshot.
    entries: list[Served]

    @property
    def first(self) -> Served:
        return self.entries[0]


def propose_merges(playbook: Playbook, *, use_model: bool = True) -> int:
    """Returns how many were proposed. If the model fails, that is raised once the rest is done."""
    with wait_for_lock(f"merges:{playbook.pk}"):
        similarity.embed_missing(playbook)
        playbook.refresh_from_db()
        judge = Judge(playbook, use_model=use_model)
        # Version 0.1.0 proposed these from nearness alone, and some of them merge opposites.
        guessed = untouched(playbook).filter(rationale__startswith="These are nearly alike; no model")
        withdrawn = guessed.update(status=Status.DELETED, reason="No model judged its entries the same.")
        pinned = [entry.key for entry in snapshots.current(playbook).entries if entry.pinned]
        of_policy = untouched(playbook).filter(op=Op.MERGE, targets__overlap=pinned)
        withdrawn += of_policy.update(status=Status.DELETED, reason="Upkeep leaves pinned entries alone.")
        # Proposing makes no event, so this pass does not call for another. Any decision does.
        held = playbook.deltas.pending().exclude(targets=[]).exclude(op=Op.MERGE, origin=Origin.UPKEEP)
        inputs = (judge, playbook.release, playbook.events.aggregate(Max("pk")), held.aggregate(Count("pk")))
        proposed = 0
        with checkpoints.changed(playbook, "merges", *inputs) as is_due:
            if is_due or withdrawn:
                helping = set(playbook.entries.filter(effect_verdict="helps").values_list("key", flat=True))
                for cluster in _clusters(snapshots.current(playbook), judge):
                    # A reviewer may have changed one of these meanwhile. The next pass sees the result.
                    with suppress(Conflict, Invalid):
                        draft = _draft(cluster, helping, judge)
                        delta = proposals.propose(playbook, draft, UPKEEP, Origin.UPKEEP)
                        proposed += delta.status == Status.PENDING
                judge.finish()
    return proposed


def _clusters(snapshot: Snapshot, judge: Judge) -> Iterator[list[Copies]]:
    """Each set of wordings to merge, with the longest first."""
    refused = _refused(snapshot.playbook)
    copies = _copies(snapshot, refused)
    candidates = _candidates(copies, snapshot, judge)
    free = set(copies)
    # Each member is compared with the longest, so a chain of small steps cannot join two unlike entries.
    for longest in sorted(copies, key=lambda each: len(each.first.content), reverse=True):
        if longest not in free:
            continue
        free.remove(longest)
        others = [each for each in candidates[longest] if each in free and _may_merge(longest, each, refused)]
        others = others[:CANDIDATES]
        judgements = judge.compare(longest.first, [other.first for other in others])
        cluster = [longest]
        for other, judgement in zip(others, judgements, strict=True):
            fits = len(cluster) < MOST_WORDINGS and all(_may_merge(each, other, refused) for each in cluster)
            if fits and judge.is_repeat(other.first, longest.first, judgement):
                cluster.append(other)
                free.remove(other)
        if len(cluster) > 1 or len(longest.entries) > 1:
            yield cluster


def _candidates(copies: Sequence[Copies], snapshot: Snapshot, judge: Judge) -> dict[Copies, list[Copies]]:
    """For each wording, those whose sentences it holds and, if the judge is trusted, those very close."""
    # Documents that differ at all are kept: they are often one template filled in for different products.
    mergeable = [each for each in copies if each.first.kind != Kind.DOCUMENT]
    found: dict[Copies, list[Copies]] = defaultdict(list)
    wholes = sentences.find_wholes([each.first.content for each in mergeable])
    for part, indexes in zip(mergeable, wholes, strict=True):
        for whole in (mergeable[index] for index in indexes):
            if holds(whole.first, part.first):
                found[whole].append(part)
    if judge.is_trusted:
        vectors = snapshot.matrices()[0][[each.row for each in mergeable]]
        nearest = nearness.nearest(vectors, vectors, VERY_CLOSE, CANDIDATES + 1)
        for each, near in zip(mergeable, nearest, strict=True):
            found[each] += [mergeable[index] for index, _ in near if mergeable[index] not in found[each]]
    return found


def _refused(playbook: Playbook) -> dict[int, set[int]]:
    """For each revision, the rejected merges that it was in. Rewording an entry reopens the question."""
    refused = defaultdict(set)
    for pk, base in playbook.deltas.filter(op=Op.MERGE, status=Status.REJECTED).values_list("pk", "base"):
        for revision in base:
            refused[revision].add(pk)
    return refused


def _copies(snapshot: Snapshot, refused: dict[int, set[int]]) -> list[Copies]:
    deltas = snapshot.playbook.deltas
    busy = deltas.pending().filter(Q(op=Op.MERGE) | Q(origin=Origin.UPKEEP))
    taken = {key for targets in busy.values_list("targets", flat=True) for key in targets}
    # Rejecting a merge of nothing but copies means that they are wanted.
    wanted = set(deltas.filter(status=Status.REJECTED, detail__wordings=1).values_list("pk", flat=True))
    found: dict[tuple[str, ...], Copies] = {}
    for row, entry in enumerate(snapshot.entries):
        if not entry.pinned and entry.key not in taken and not refused[entry.revision_id] & wanted:
            found.setdefault(identity(entry), Copies(row, [])).entries.append(entry)
    return list(found.values())


def _may_merge(one: Copies, other: Copies, refused: dict[int, set[int]]) -> bool:
    ours = {pk for entry in one.entries for pk in refused[entry.revision_id]}
    return not any(ours & refused[entry.revision_id] for entry in other.entries)


def _draft(cluster: Sequence[Copies], helping: set[str], judge: Judge) -> Draft:
    entries = [entry for each in cluster for entry in each.entries][:MOST_TARGETS]
    entries.sort(key=lambda entry: entry.key not in helping)  # One that was measured to help survives.
    longest, *others = [each.first for each in cluster]
    if not others:
        content, rationale = longest.content, f"These {len(entries)} entries have the same text."
    elif all(holds(longest, other) for other in others):
        content, rationale = longest.content, f"{longest.key} has every sentence of the others."
    else:
        content, rationale = _reworded(longest, others, judge)
    return Draft(
        Op.MERGE,
        [entry.key for entry in entries],
        content=content,
        summary="; ".join(dict.fromkeys(each.summary for each in (longest, *others) if each.summary))[:1024],
        rationale=rationale,
        detail={"finding": "duplicates", "wordings": len(cluster)},
        base=[entry.revision_id for entry in entries],
    )


def _reworded(longest: Served, others: Sequence[Served], judge: Judge) -> tuple[str, str]:
    """The content and the rationale of a merge that rests on the judge's word."""
    judged = ", ".join(other.key for other in others if not holds(longest, other))
    rationale = [f"Judged the same by {judge}: {longest.key} and {judged}."]
    texts = [entry.content for entry in (longest, *others)]
    content, how = wording.combine(texts), f"The wording is that of {longest.key}, with what the others add."
    try:
        if judge.is_working and len(set(texts)) > 1:
            content, how = wording.ask_for_merge(judge.playbook, texts), "A model drafted the wording."
    except (llm.Paused, llm.BadReply):
        pass  # The combined wording loses nothing.
    except llm.ModelError as error:
        judge.note(error)
    rationale.append(how)
    for entry in (longest, *others):
        if lost := diffs.lost_words(entry.content, content):
            rationale.append(f"Words of {entry.key} left out or moved: {excerpt(', '.join(lost), 600)}.")
    return content, " ".join(rationale)
