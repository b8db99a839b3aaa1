"""The part of a playbook that the Curator sees. Its size is fixed, however large the playbook grows."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any, TypeVar

from agents.learning.transcripts import cut_to_tokens
from agents.llm.profiles import CuratorLimits
from playbooks.models import Delta, Entry, Op, Run, Status, Verdict
from playbooks.review import similarity
from playbooks.text import embeddings

Item = TypeVar("Item", Entry, Delta)


def in_own_words(lesson: dict[str, Any]) -> str:
    """A lesson as an entry's text. The reason is left to the rationale, as small models invent it."""
    return f"{situation(lesson)}: {lesson['do']}"


def situation(lesson: dict[str, Any]) -> str:
    when = lesson["when"].rstrip(".:,? ")
    first, _, rest = when.partition(" ")
    if first.lower() in ("when", "whenever", "if", "before", "after", "while") or not when.isascii():
        return when[:1].upper() + when[1:]
    return f"When {first.lower() if first.istitle() else first} {rest}".rstrip()


class Neighbours:
    def __init__(self, run: Run, lessons: Sequence[dict[str, Any]], limits: CuratorLimits) -> None:
        playbook = self.playbook = run.playbook
        self.limits = limits
        # Entries that were just imported may have no vectors yet, and the search would miss them.
        similarity.embed_missing(playbook)
        vectors = [embeddings.embed(in_own_words(lesson)) for lesson in lessons]
        # For each entry's key or proposal's label, its cosine to the nearest lesson.
        self.nearness: dict[str, float] = {}

        def gather(
            search: Callable[..., list[tuple[Item, float]]], most: int, letter: str = ""
        ) -> dict[str, Item]:
            """Each lesson's nearest, then each one's second nearest, and so on."""
            labels: dict[int, str] = {}
            found: dict[str, Item] = {}
            for rank in zip_longest(*(search(vector, most) for vector in vectors)):
                for item, cosine in filter(None, rank):
                    if item.pk not in labels and len(labels) < most:
                        labels[item.pk] = f"{letter}{len(labels) + 1}" if letter else item.key
                        found[labels[item.pk]] = item
                    if label := labels.get(item.pk):
                        self.nearness[label] = max(cosine, self.nearness.get(label, -1))
            return found

        def deltas(status: str, letter: str) -> dict[str, Delta]:
            return gather(
                lambda vector, most: similarity.nearest_deltas(playbook, vector, status, most),
                limits.deltas,
                letter,
            )

        judged = run.evidence.filter(verdict__in=[Verdict.HELPFUL, Verdict.HARMFUL])
        self.verdicts = {
            key: (verdict, reason)
            for key, verdict, reason in judged.values_list("entry__key", "verdict", "reason")
        }
        self.harmful = [key for key, (verdict, _) in self.verdicts.items() if verdict == Verdict.HARMFUL]
        blamed = (
            playbook.entries.live().worded().filter(key__in=self.harmful).order_by("pk")[: limits.entries]
        )
        self.entries: dict[str, Entry] = {entry.key: entry for entry in blamed}
        self.entries |= gather(partial(similarity.nearest_entries, playbook), limits.entries)
        self.pending = deltas(Status.PENDING, "P")
        self.rejected = deltas(Status.REJECTED, "R")
        self.sections: list[str] = playbook.sections[: limits.sections]

    @property
    def proposals(self) -> dict[str, Delta]:
        return self.pending | self.rejected

    def is_shown_whole(self, key: str) -> bool:
        content = self.entries[key].current.content
        return self._short(content) == content

    def as_text(self, show_entry: Callable[[Entry], str]) -> dict[str, str]:
        edited = self.playbook.deltas.light().filter(status=Status.APPROVED).exclude(original="")
        edits = edited.order_by("-decision_id")[: self.limits.edits]
        return {
            "sections": "\n".join(self.sections),
            "entries": "\n".join(show_entry(entry) for entry in self.entries.values()),
            "pending": "\n".join(self._proposal(*item) for item in self.pending.items()),
            "rejected": "\n".join(self._proposal(*item) for item in self.rejected.items()),
            "edits": "\n".join(
                f"Proposed: {self._short(delta.original, 4)}\nApproved: {self._short(delta.content, 4)}"
                for delta in edits
            ),
        }

    def _short(self, text: str, divisor: int = 1) -> str:
        return cut_to_tokens(text, self.limits.tokens_each // divisor)

    def in_brief(self, entry: Entry) -> str:
        mark = " (harmful)" if entry.key in self.harmful else ""
        return f"[{entry.key}]{mark} {self._short(entry.current.content)}"

    def in_full(self, entry: Entry) -> str:
        wording = entry.current
        facts = [wording.section, wording.kind, f"helpful {entry.helpful}", f"harmful {entry.harmful}"]
        if wording.pinned:
            facts.append("pinned")
        lines = [f"[{entry.key}] ({', '.join(facts)})"]
        if wording.summary:
            lines.append(f"Summary: {wording.summary}")
        if entry.key in self.verdicts:
            verdict, reason = self.verdicts[entry.key]
            lines.append(f"In this run it was {verdict}: {self._short(reason, 4)}")
        return "\n".join([*lines, f"Content: {self._short(wording.content)}", ""])

    def _proposal(self, label: str, delta: Delta) -> str:
        action = "" if delta.op == Op.ADD else f"({delta.op} {', '.join(delta.targets[:10])}) "
        line = f"[{label}] {action}{self._short(delta.content, 2)}"
        if delta.status == Status.REJECTED:
            line += f"\nReviewer's reason: {self._short(delta.reason, 2) or 'none given'}"
        return line
