"""The part of a playbook that the Curator sees: all of a small one, and a fixed amount of a large one."""

import re
from collections.abc import Callable
from functools import partial
from itertools import takewhile, zip_longest
from typing import Any, TypeVar

from agents.learning.cases import Case
from agents.learning.transcripts import cut_to_tokens
from agents.llm.profiles import CuratorLimits
from playbooks.models import Delta, Entry, Evidence, Status, Verdict
from playbooks.problems import listing
from playbooks.review import proposals, similarity
from playbooks.text import embeddings

KEY = re.compile(r"[\w-]+-\d+")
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
    def __init__(self, case: Case, limits: CuratorLimits) -> None:
        playbook = self.playbook = case.playbook
        self.limits = limits
        # Entries that were just imported may have no vectors yet, and the search would miss them.
        similarity.embed_missing(playbook)
        said = [in_own_words(lesson) for example in case.examples for lesson in example.lessons]
        said += [each.finding.mistake for each in case.examples if each.finding and each.finding.mistake]
        vectors = [embeddings.embed(text) for text in dict.fromkeys(said)]
        self.fixes = list(listing.fixes_of(case.problem)[: limits.deltas]) if case.problem else []
        # For each entry's key or proposal's label, its cosine to the nearest lesson.
        self.nearness: dict[str, float] = {}

        def gather(
            search: Callable[..., list[tuple[Item, float]]], most: int, letter: str = ""
        ) -> dict[str, Item]:
            """Each lesson's nearest, then each one's second nearest, and so on."""
            labels: dict[int, str] = {}
            found: dict[str, Item] = {}
            # A search that finds nothing had nothing to search, so the others are not made.
            for rank in zip_longest(*takewhile(bool, (search(vector, most) for vector in vectors))):
                for item, cosine in filter(None, rank):
                    if item.pk not in labels and len(labels) < most:
                        labels[item.pk] = f"{letter}{len(labels) + 1}" if letter else item.key
                        found[labels[item.pk]] = item
                    if label := labels.get(item.pk):
                        self.nearness[label] = max(cosine, self.nearness.get(label, -1))
            return found

        def deltas(status: str, letter: str) -> dict[str, Delta]:
            nearest = gather(
                lambda vector, most: similarity.nearest_deltas(playbook, vector, status, most),
                limits.deltas,
                letter,
            )
            own = [fix for fix in self.fixes if fix.status == status and fix not in nearest.values()]
            return nearest | {f"{letter}{number}": fix for number, fix in enumerate(own, len(nearest) + 1)}

        judged = Evidence.objects.filter(run__in=case.runs, verdict__in=[Verdict.HELPFUL, Verdict.HARMFUL])
        # Harm has the last word.
        rows = judged.order_by("-verdict", "run_id").values_list("entry__key", "verdict", "reason")
        self.verdicts = {key: (verdict, reason) for key, verdict, reason in rows}
        self.harmful = [key for key, (verdict, _) in self.verdicts.items() if verdict == Verdict.HARMFUL]
        live = playbook.entries.live().worded().order_by("pk")
        self.is_whole = 0 < playbook.tokens <= limits.whole_tokens
        shown = live if self.is_whole else live.filter(key__in=self._named(case))[: 2 * limits.entries]
        self.entries: dict[str, Entry] = {entry.key: entry for entry in shown}
        self.entries |= gather(partial(similarity.nearest_entries, playbook), limits.entries)
        self.pending = deltas(Status.PENDING, "P")
        self.rejected = deltas(Status.REJECTED, "R")
        self.sections: list[str] = playbook.sections[: limits.sections]

    def _named(self, case: Case) -> set[str]:
        """The keys of entries that the Reflector blamed or mentioned, and of the problem's earlier fixes."""
        keys = {*self.harmful, *(key for fix in self.fixes for key in fix.targets)}
        keys |= {fix.entry.key for fix in self.fixes if fix.entry}
        for example in case.examples:
            keys.update(KEY.findall(f"{example.reflection.diagnosis} {example.lessons} {example.finding}"))
            if example.finding and example.finding.ignored_entry:
                keys.add(example.finding.ignored_entry.key)
        return keys

    @property
    def proposals(self) -> dict[str, Delta]:
        return self.pending | self.rejected

    def is_shown_whole(self, key: str) -> bool:
        content = self.entries[key].current.content if key in self.entries else self.pending[key].content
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
            lines.append(f"In a run below it was {verdict}: {self._short(reason, 4)}")
        return "\n".join([*lines, f"Content: {self._short(wording.content)}", ""])

    def _proposal(self, label: str, delta: Delta) -> str:
        facts = [" ".join([delta.op, *delta.targets[:10]])]
        facts += [f"section: {delta.section}"] if delta.has_text else []
        facts += ["proposed for this problem"] if delta in self.fixes else []
        facts += ["may be amended"] if delta.has_text and proposals.is_untouched(delta) else []
        line = f"[{label}] ({'; '.join(facts)}) {self._short(delta.content)}"
        if delta.status == Status.REJECTED:
            line += f"\nReviewer's reason: {self._short(delta.reason, 2) or 'none given'}"
        return line
