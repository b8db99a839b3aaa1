"""Asking a model whether two texts are one lesson. The rules in `guard` can veto it; it cannot veto them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import BaseModel

from agents import llm, prompts
from agents.llm.schemas import ANY_CASE
from agents.models import Judgement
from agents.refine import guard
from playbooks.models import Playbook
from playbooks.privacy import scrub
from playbooks.text import count_tokens, digest, excerpt

SAME, OPPOSITE, DIFFERENT = "same", "opposite", "different"
Relation = Annotated[Literal["same", "opposite", "different"], ANY_CASE]

# Tokens. A longer text is not judged: cut short, it could pass for one that it is not.
LONGEST, LONGEST_COMPACT = 4000, 400
MOST_BAD_REPLIES = 3


class Finding(BaseModel):
    candidate: int
    reason: str = ""
    verdict: Relation


class Findings(BaseModel):
    findings: list[Finding]


class ShortFinding(BaseModel):
    verdict: Relation


@dataclass(frozen=True)
class Ruling:
    verdict: str
    reason: str = ""


class Judge:
    """One pass's use of the judge. After a failure it answers from memory only, and `finish` raises it."""

    def __init__(self, playbook: Playbook, *, use_model: bool = True) -> None:
        self.playbook = playbook
        is_ready = use_model and not llm.why_waiting(playbook, "judge")
        self.model = llm.model_for(playbook, "judge") if is_ready else None
        self.compact = bool(self.model and self.model.compact)
        self.is_working = is_ready
        self.failures: list[llm.ModelError] = []

    def __str__(self) -> str:
        return str(self.model or "no model")

    def compare(self, text: str, others: Sequence[str], *, each: bool = False) -> list[Ruling | None]:
        """How each of `others` relates to the text; None where nobody has judged.

        A small model is asked about one at a time, and no further once one is the same, unless `each`.
        """
        if self.model is None or not others:
            return [None] * len(others)
        keys = {other: digest(str(self.model), *sorted([text, other])) for other in others}
        stored = Judgement.objects.filter(playbook=self.playbook, pair__in=keys.values())
        remembered = {row.pair: Ruling(row.verdict, row.reason) for row in stored}
        known = {other: _checked(text, other, remembered[k]) for other, k in keys.items() if k in remembered}
        longest = LONGEST_COMPACT if self.compact else LONGEST
        new = [o for o in keys if o not in known and max(count_tokens(o), count_tokens(text)) <= longest]
        for batch in [[other] for other in new] if self.compact else [new]:
            if not batch or not self.is_working:
                break
            if self.compact and not each and any(ruling.verdict == SAME for ruling in known.values()):
                break
            try:
                rulings = dict(zip(batch, self._ask(text, batch), strict=True))
            except llm.ModelError as error:
                self.note(error)
                continue
            Judgement.objects.bulk_create(
                [Judgement(playbook=self.playbook, pair=keys[o], **vars(r)) for o, r in rulings.items()],
                ignore_conflicts=True,
            )
            known |= {other: _checked(text, other, ruling) for other, ruling in rulings.items()}
        return [known.get(other) for other in others]

    def note(self, error: llm.ModelError) -> None:
        """One bad reply concerns one question. Anything else would only happen again."""
        if isinstance(error, llm.CapReached):
            raise error
        self.failures.append(error)
        is_local_fault = isinstance(error, llm.BadReply | llm.ContextOverflow)
        self.is_working = self.is_working and is_local_fault and len(self.failures) < MOST_BAD_REPLIES

    def finish(self) -> None:
        if self.failures:
            raise self.failures[-1]

    def _ask(self, text: str, others: list[str]) -> list[Ruling]:
        system, user = prompts.render("judge", self.compact, text=text, others=others)
        if self.compact:
            short = llm.ask("judge", system, user, ShortFinding, playbook=self.playbook, max_tokens=30)
            return [Ruling(short.verdict)]

        def covers_each(reply: Findings) -> None:
            if sorted(finding.candidate for finding in reply.findings) != list(range(1, len(others) + 1)):
                raise ValueError(f"give exactly one finding for each candidate, from 1 to {len(others)}.")

        reply = llm.ask("judge", system, user, Findings, playbook=self.playbook, check=covers_each)
        ordered = sorted(reply.findings, key=lambda finding: finding.candidate)
        return [Ruling(f.verdict, excerpt(scrub(self.playbook, f.reason), 300)) for f in ordered]


def _checked(text: str, other: str, ruling: Ruling) -> Ruling:
    if ruling.verdict == SAME and (reason := guard.clash(text, other)):
        return Ruling(OPPOSITE if guard.contradiction(text, other) else DIFFERENT, f"{reason.capitalize()}.")
    return ruling
