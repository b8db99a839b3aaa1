"""Whether two wordings are one lesson. Code compares their characters, and only a model judges the rest."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import BaseModel

from agents import llm
from agents.llm.schemas import ANY_CASE
from agents.llm.spending import daily_cap_notice
from agents.models import Judgement
from playbooks.models import Kind, Playbook, Wording
from playbooks.privacy import scrub
from playbooks.rendering import Served
from playbooks.text import count_tokens, digest, excerpt, sentences

SAME, OPPOSITE = "same", "opposite"
Relation = Annotated[Literal["same", "opposite", "different"], ANY_CASE]
Worded = Wording | Served

# The cosine from which a delta is put to the judge with another text. In benchmarks/paraphrases/tuning_*.txt,
# 92% of the proposals are this close to a repeat, and about 20% to a different lesson.
CLOSE = 0.65
MOST_BAD_REPLIES = 3


class Answer(BaseModel):
    candidate: int
    reason: str = ""
    verdict: Relation


class Answers(BaseModel):
    findings: list[Answer]


class ShortAnswer(BaseModel):
    verdict: Relation


def scope(wording: Worded) -> tuple[str, ...]:
    """One text is two rules under "Always" and "Never", or with two summaries of when it applies."""
    return wording.kind, sentences.plain(wording.section), sentences.plain(wording.summary)


def identity(wording: Worded) -> tuple[str, ...]:
    """Equal for wordings that are copies. In code and documents, case and indentation count."""
    return *scope(wording), sentences.plain(wording.content) if is_prose(wording) else wording.content


def is_prose(wording: Worded) -> bool:
    return wording.kind not in (Kind.CODE, Kind.DOCUMENT)


def holds(whole: Worded, part: Worded) -> bool:
    return is_prose(whole) and scope(whole) == scope(part) and sentences.holds(whole.content, part.content)


class Judge:
    """One pass's use of the judge. After a failure it gives only stored verdicts, and `finish` raises it."""

    def __init__(self, playbook: Playbook, *, use_model: bool = True) -> None:
        self.playbook = playbook
        use_model = use_model and not playbook.is_sample  # The sample spends nothing unless a person asks.
        # A paused model is still asked, so that the pass ends in `Paused` and is made again.
        self.is_working = use_model and not (
            llm.what_is_missing(playbook, "judge") or daily_cap_notice(playbook)
        )
        self.model = llm.model_for(playbook, "judge") if self.is_working else None
        # A small model calls most close texts the same, so its word only brings them before a person.
        self.is_trusted = self.model is not None and not self.model.profile.is_small
        self.most_candidates = self.model.profile.judge_candidates if self.model else 0
        self.failures: list[llm.ModelError] = []

    def __str__(self) -> str:
        return str(self.model or "no model")

    def compare(self, wording: Worded, others: Sequence[Worded]) -> list[Judgement | None]:
        """How each of `others` relates to the wording, or None where the model has not said."""
        if self.model is None or not others:
            return [None] * len(others)
        pairs = [digest(str(self.model), *sorted(_texts([wording, other]))) for other in others]
        known = {row.pair: row for row in Judgement.objects.filter(playbook=self.playbook, pair__in=pairs)}
        new = {}
        for pair, other in zip(pairs, others, strict=True):
            # A long text is not cut short to fit, since it could then pass for one that it is not.
            longest = max(count_tokens(wording.content), count_tokens(other.content))
            if pair not in known and longest <= self.model.profile.judge_tokens:
                new[pair] = other
        calls = [list(new)] if self.is_trusted else [[pair] for pair in new]
        for asked in calls:
            if not asked or not self.is_working:
                break
            try:
                answers = self._ask(self.model.profile, [wording, *(new[pair] for pair in asked)])
            except llm.ModelError as error:
                self.note(error)
                continue
            for pair, answer in zip(asked, answers, strict=True):
                reason = excerpt(scrub(self.playbook, answer.reason), 300)
                known[pair] = Judgement(
                    playbook=self.playbook, pair=pair, verdict=answer.verdict, reason=reason
                )
            Judgement.objects.bulk_create([known[pair] for pair in asked], ignore_conflicts=True)
        return [known.get(pair) for pair in pairs]

    def is_repeat(self, part: Worded, whole: Worded, judgement: Judgement | None) -> bool:
        """Whether `whole` may stand for `part`. The characters decide only what the judge leaves open."""
        if judgement is None:
            return identity(part) == identity(whole) or holds(whole, part)
        return judgement.verdict == SAME and (self.is_trusted or holds(whole, part))

    def note(self, error: llm.ModelError) -> None:
        """A bad reply concerns one question. Any other failure would happen again, so asking stops."""
        if isinstance(error, llm.CapReached):
            raise error
        self.failures.append(error)
        is_one_question = isinstance(error, llm.BadReply | llm.ContextOverflow)
        # Refusals do not count: they recur on every pass, at no cost, and would block all later questions.
        bad_replies = sum(not isinstance(failure, llm.RequestRefused) for failure in self.failures)
        if not is_one_question or bad_replies >= MOST_BAD_REPLIES:
            self.is_working = False

    def finish(self) -> None:
        if self.failures:
            raise self.failures[-1]

    def _ask(self, profile: llm.Profile, wordings: Sequence[Worded]) -> list[Answer]:
        text, *others = _texts(wordings)
        system, user = profile.render("judge", text=text, others=others)
        if not self.is_trusted:
            room = profile.room_for(30)
            short = llm.ask("judge", system, user, ShortAnswer, playbook=self.playbook, max_tokens=room)
            return [Answer(candidate=1, verdict=short.verdict)]

        def covers_each(reply: Answers) -> None:
            if sorted(answer.candidate for answer in reply.findings) != list(range(1, len(others) + 1)):
                raise ValueError(f"give exactly one finding for each candidate, from 1 to {len(others)}.")

        reply = llm.ask("judge", system, user, Answers, playbook=self.playbook, check=covers_each)
        return sorted(reply.findings, key=lambda answer: answer.candidate)


def _texts(wordings: Sequence[Worded]) -> list[str]:
    """What the judge reads of each wording: its content, below its section and summary if those differ."""
    texts = [wording.content for wording in wordings]
    for name, label in (("summary", "Applies when"), ("section", "Section")):
        values = [getattr(wording, name) for wording in wordings]
        if len(set(values)) > 1:
            texts = [
                f"{label}: {value or '(none)'}\n{text}" for value, text in zip(values, texts, strict=True)
            ]
    return texts
