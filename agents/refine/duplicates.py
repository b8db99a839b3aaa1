"""Proposing merges of live entries that say the same."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from django.db.models import Count, Max, Q

from agents import checkpoints, llm
from agents.locks import wait_for_lock
from agents.refine import guard, nearness, wording
from agents.refine.claims import read, sentences
from agents.refine.judge import SAME, Judge
from playbooks.actors import UPKEEP
from playbooks.errors import Conflict, Invalid
from playbooks.models import Kind, Op, Origin, Playbook, Status
from playbooks.rendering import Served
from playbooks.review import proposals, similarity
from playbooks.review.drafts import Draft
from playbooks.serving import snapshots
from playbooks.serving.snapshots import Snapshot
from playbooks.text import digest, excerpt

# With no model, two entries must be this near in meaning and have this share of their words in common.
NEAR, SHARED = 0.88, 0.6
SHARED_IN_OPENING, SHARED_BY_PROCEDURES = 0.8, 0.9
NOMINATED, CANDIDATES = 0.8, 8
MOST_WORDINGS = 5  # In one merge. More is too much to check side by side; the rest follow once it is decided.
MOST_TARGETS = 1000


@dataclass
class Copies:
    """Live entries with one text."""

    row: int
    entries: list[Served]

    @property
    def text(self) -> str:
        return self.entries[0].content


def propose_merges(playbook: Playbook, *, use_model: bool = True) -> int:
    """Returns how many were proposed. If the model fails, rules finish the work and the failure is raised."""
    with wait_for_lock(f"merges:{playbook.pk}"):
        similarity.embed_missing(playbook)
        playbook.refresh_from_db()
        judge = Judge(playbook, use_model=use_model)
        # Proposing makes no event, so this pass does not call for another. Any decision does.
        held = playbook.deltas.pending().exclude(targets=[]).exclude(op=Op.MERGE, origin=Origin.UPKEEP)
        inputs = (judge, playbook.release, playbook.events.aggregate(Max("pk")), held.aggregate(Count("pk")))
        proposed = 0
        with checkpoints.changed(playbook, "merges", *inputs) as is_due:
            if is_due:
                helping = set(playbook.entries.filter(effect_verdict="helps").values_list("key", flat=True))
                for cluster, judged in _clusters(snapshots.current(playbook), judge):
                    # A reviewer may have changed one of these meanwhile. The next pass sees the result.
                    with suppress(Conflict, Invalid):
                        draft = _draft(cluster, judged, helping, judge)
                        delta = proposals.propose(playbook, draft, UPKEEP, Origin.UPKEEP)
                        proposed += delta.status == Status.PENDING
                judge.finish()
    return proposed


def _clusters(snapshot: Snapshot, judge: Judge) -> Iterator[tuple[list[Copies], bool]]:
    """Each set to merge, the fullest first, and whether the judge vouched for all of it."""
    refused = _refused(snapshot.playbook)
    copies = _copies(snapshot, refused)
    vectors = snapshot.matrices()[0][[each.row for each in copies]]
    near = nearness.nearest(vectors, vectors, NOMINATED, CANDIDATES + 1)
    free = {index for index, each in enumerate(copies) if len(near[index]) > 1 or len(each.entries) > 1}
    # Each member is compared with the leader, so a chain of small steps cannot join two unlike entries.
    for index in sorted(free, key=lambda i: (wording.fullness(copies[i].text), -i), reverse=True):
        if index not in free:
            continue
        free.remove(index)
        leader = copies[index]
        candidates = [(i, c) for i, c in near[index] if i in free and _may_merge(leader, copies[i], refused)]
        if judge.compact:  # A small model may only strike out what the rules would propose.
            candidates = [(i, c) for i, c in candidates if _by_rule(leader, copies[i], c)]
        rulings = judge.compare(leader.text, [copies[i].text for i, _ in candidates], each=True)
        cluster, judged = [leader], True
        for (i, cosine), ruling in zip(candidates, rulings, strict=True):
            is_same = ruling.verdict == SAME if ruling else _by_rule(leader, copies[i], cosine)
            has_room = len(cluster) < MOST_WORDINGS
            if is_same and has_room and all(_may_merge(each, copies[i], refused) for each in cluster):
                cluster.append(copies[i])
                free.remove(i)
                judged = judged and ruling is not None
        if len(cluster) > 1 or len(leader.entries) > 1:
            yield cluster, judged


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
    # Rejecting a merge of nothing but copies means that they are wanted, say in two sections.
    wanted = set(deltas.filter(status=Status.REJECTED, detail__wordings=1).values_list("pk", flat=True))
    found: dict[tuple[str, str], Copies] = {}
    for row, entry in enumerate(snapshot.entries):
        if entry.key not in taken and not refused[entry.revision_id] & wanted:
            title = entry.summary if entry.kind == Kind.DOCUMENT else ""
            found.setdefault((digest(entry.content), title), Copies(row, [])).entries.append(entry)
    return list(found.values())


def _may_merge(one: Copies, other: Copies, refused: dict[int, set[int]]) -> bool:
    ours, theirs = (set().union(*(refused[e.revision_id] for e in each.entries)) for each in (one, other))
    # Documents that differ at all are kept: they are often one template filled in for different products.
    if ours & theirs or Kind.DOCUMENT in (one.entries[0].kind, other.entries[0].kind):
        return False
    return not guard.clash(one.text, other.text)


def _by_rule(one: Copies, other: Copies, cosine: float) -> bool:
    # Two numbered procedures share most of their steps even when they are for different tasks.
    is_procedure = read(one.text).is_numbered or read(other.text).is_numbered
    if guard.overlap(one.text, other.text) < (SHARED_BY_PROCEDURES if is_procedure else SHARED):
        return False
    if cosine >= NEAR and not guard.doubt(one.text, other.text):
        return True
    # Or they open with the same point, and each goes on to a detail of its own.
    ours, theirs = sentences(one.text)[0], sentences(other.text)[0]
    is_main = 2 * len(ours) >= len(one.text) and 2 * len(theirs) >= len(other.text)
    return is_main and guard.overlap(ours, theirs) >= SHARED_IN_OPENING and not guard.doubt(ours, theirs)


def _draft(cluster: Sequence[Copies], judged: bool, helping: set[str], judge: Judge) -> Draft:
    texts = [each.text for each in cluster]
    entries = [entry for each in cluster for entry in each.entries][:MOST_TARGETS]
    entries.sort(key=lambda entry: entry.key not in helping)  # One that was measured to help survives.
    fullest = cluster[0].entries[0].key
    content, how = wording.combine(texts), f"The wording is that of {fullest}, the fullest"
    how += "." if content == texts[0] else ", followed by what the others add."
    if len(texts) > 1 and judged and judge.is_working and not judge.compact:
        try:
            content, how = wording.ask_for_merge(judge.playbook, texts), "A model drafted the wording."
        except (llm.Paused, llm.BadReply):
            pass  # The rule's wording loses nothing, and the rationale says whose it is.
        except llm.ModelError as error:
            judge.note(error)
    if len(texts) == 1:
        rationale = [f"These {len(entries)} entries have the same text."]
    else:
        found = (
            f"Judged the same by {judge}." if judged else "These are nearly alike; no model has judged them."
        )
        rationale = [found, how]
    for each in cluster:
        if words := wording.left_out(each.text, content):
            rationale.append(f"Words of {each.entries[0].key} left out: {excerpt(', '.join(words), 600)}.")
    return Draft(
        Op.MERGE,
        [entry.key for entry in entries],
        content=content,
        summary="; ".join(dict.fromkeys(entry.summary for entry in entries if entry.summary))[:1024],
        rationale=" ".join(rationale),
        detail={"finding": "duplicates", "wordings": len(texts)},
        base=[entry.revision_id for entry in entries],
    )
