"""The part of a playbook that the Curator sees. Its size is fixed, however large the playbook grows."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, TypeVar

from agents.learning.transcripts import cut_to_tokens
from playbooks.models import Delta, Entry, Op, Run, Status, Verdict
from playbooks.review import similarity
from playbooks.text import embeddings

Item = TypeVar("Item", Entry, Delta)


@dataclass(frozen=True)
class Limits:
    entries: int
    deltas: int  # Pending ones, and as many rejected.
    edits: int
    sections: int
    tokens_each: int

    def halved(self) -> "Limits":
        return Limits(*(number // 2 for number in vars(self).values()))


FULL = Limits(entries=12, deltas=6, edits=3, sections=60, tokens_each=1500)
COMPACT = Limits(entries=2, deltas=2, edits=0, sections=12, tokens_each=120)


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
    def __init__(self, run: Run, lessons: Sequence[dict[str, Any]], limits: Limits) -> None:
        playbook = self.playbook = run.playbook
        self.limits = limits
        similarity.embed_missing(playbook)  # Or an import that is still being embedded would be invisible.
        vectors = [embeddings.embed(in_own_words(lesson)) for lesson in lessons]
        # By label, the cosine to the nearest lesson.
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
                lambda v, n: similarity.nearest_deltas(playbook, v, status, n), limits.deltas, letter
            )

        judged = run.evidence.filter(verdict__in=[Verdict.HELPFUL, Verdict.HARMFUL])
        self.verdicts = {
            key: (v, why) for key, v, why in judged.values_list("entry__key", "verdict", "reason")
        }
        self.harmful = [key for key, (verdict, _) in self.verdicts.items() if verdict == Verdict.HARMFUL]
        blamed = (
            playbook.entries.live().worded().filter(key__in=self.harmful).order_by("pk")[: limits.entries]
        )
        self.entries: dict[str, Entry] = {entry.key: entry for entry in blamed}
        self.entries |= gather(lambda v, n: similarity.nearest_entries(playbook, v, n), limits.entries)
        self.pending = deltas(Status.PENDING, "P")
        self.rejected = deltas(Status.REJECTED, "R")
        self.sections: list[str] = playbook.sections[: limits.sections]

    @property
    def proposals(self) -> dict[str, Delta]:
        return self.pending | self.rejected

    def is_shown_whole(self, key: str) -> bool:
        content = self.entries[key].current.content
        return self._short(content) == content

    def as_text(self, compact: bool) -> dict[str, str]:
        edited = self.playbook.deltas.light().filter(status=Status.APPROVED).exclude(original="")
        edits = edited.order_by("-decision_id")[: self.limits.edits]
        return {
            "sections": "\n".join(self.sections),
            "entries": "\n".join(self._entry(entry, compact) for entry in self.entries.values()),
            "pending": "\n".join(self._proposal(*item) for item in self.pending.items()),
            "rejected": "\n".join(self._proposal(*item) for item in self.rejected.items()),
            "edits": "\n".join(
                f"Proposed: {self._short(delta.original, 4)}\nApproved: {self._short(delta.content, 4)}"
                for delta in edits
            ),
        }

    def _short(self, text: str, divisor: int = 1) -> str:
        return cut_to_tokens(text, self.limits.tokens_each // divisor)

    def _entry(self, entry: Entry, compact: bool) -> str:
        wording = entry.current
        if compact:
            return f"[{entry.key}]{' (harmful)' * (entry.key in self.harmful)} {self._short(wording.content)}"
        facts = [wording.section, wording.kind, f"helpful {entry.helpful}", f"harmful {entry.harmful}"]
        lines = [f"[{entry.key}] ({', '.join(facts + ['pinned'] * wording.pinned)})"]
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
