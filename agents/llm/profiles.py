"""All that Filmroom does differently from one model to another. Each model has a profile."""

from dataclasses import astuple, dataclass
from typing import Any

from agents import prompts
from agents.llm.schemas import Schema
from agents.llm.shapes import Usage

THINKING_TOKENS = 4000  # The room that a model is given to think before a short answer.


@dataclass(frozen=True)
class CuratorLimits:
    """How much of a playbook the Curator is shown."""

    whole_tokens: int  # A playbook of up to this size is shown whole.
    entries: int
    deltas: int  # This many pending deltas, and as many rejected ones.
    edits: int
    sections: int
    tokens_each: int

    def halved(self) -> "CuratorLimits":
        return CuratorLimits(0, *(number // 2 for number in astuple(self)[1:]))


@dataclass(frozen=True)
class Profile:
    # Size. A small model gets the compact prompts and narrow schemas. As the Curator it writes no text,
    # and as a judge its "same" is not trusted.
    is_small: bool
    reply_tokens: int
    screen_tokens: int  # For the transcript.
    screen_problems: int
    reflector_tokens: int  # The whole prompt.
    reflector_entries: int | None
    grouper_findings: int
    grouper_problems: int
    curator_runs: int
    curator_successes: int
    curator_limits: CuratorLimits
    generator_entries: int | None  # This applies where the playbook sets no limit of its own.
    context_in_system: bool  # Otherwise the Generator's prompt file puts the context beside the task.
    grader_tokens: int  # For each of the texts that a judge grades an answer by.
    rewriter_tokens: int  # For each attempt that the rewrite arm is shown.
    retry_rounds: int
    judge_tokens: int  # A longer text is not put to the judge of repeats.
    judge_candidates: int  # How many close texts that judge compares with one delta.
    # What estimates assume of a call, by role, when it learns from a stored run and in an experiment.
    # The input leaves out the run or the task, and the output includes thinking.
    assumed_for_runs: dict[str, Usage]
    assumed_for_tasks: dict[str, Usage]

    # These follow from the model's properties, whatever its size.
    dialect: str = "claude"
    parallel_calls: int | None = None  # None means that there is no limit.
    thinking_tokens: int = 0

    def room_for(self, answer_tokens: int | None = None) -> int:
        """The limit for a reply: its answer, and any thinking. A large model's usual limit includes both."""
        if answer_tokens is None and not self.is_small:
            return self.reply_tokens
        return (answer_tokens or self.reply_tokens) + self.thinking_tokens

    def render(self, name: str, /, **values: Any) -> tuple[str, str]:
        """The system prompt and the user's turn, from the prompt file for this size of model."""
        return prompts.render(name, self.is_small, **values)

    def schema(self, narrow: Schema) -> Schema | None:
        """The narrow schema for a small model. None leaves a large one with the reply's own schema."""
        return narrow if self.is_small else None


LARGE = Profile(
    is_small=False,
    reply_tokens=8000,
    screen_tokens=9000,
    screen_problems=40,
    reflector_tokens=50_000,
    reflector_entries=None,
    grouper_findings=30,
    grouper_problems=80,
    curator_runs=6,
    curator_successes=3,
    curator_limits=CuratorLimits(
        whole_tokens=6000, entries=12, deltas=6, edits=3, sections=60, tokens_each=1500
    ),
    generator_entries=None,
    context_in_system=True,
    grader_tokens=20_000,
    rewriter_tokens=8000,
    retry_rounds=2,
    judge_tokens=4000,
    judge_candidates=6,
    assumed_for_runs={"screen": Usage(2000, 500), "reflector": Usage(2000, 800), "curator": Usage(4000, 600)},
    assumed_for_tasks={
        "generator": Usage(300, 600),
        "reflector": Usage(1700, 1200),
        "curator": Usage(2800, 900),
        "judge": Usage(300, 300),
    },
)

SMALL = Profile(
    is_small=True,
    reply_tokens=800,
    screen_tokens=1500,
    screen_problems=4,
    reflector_tokens=2500,
    reflector_entries=4,
    grouper_findings=1,
    grouper_problems=3,
    curator_runs=1,
    curator_successes=0,
    curator_limits=CuratorLimits(whole_tokens=0, entries=2, deltas=2, edits=0, sections=12, tokens_each=120),
    generator_entries=2,  # A small model follows the nearest two better than it searches a longer list.
    context_in_system=False,
    grader_tokens=600,
    rewriter_tokens=400,
    retry_rounds=0,
    judge_tokens=400,
    judge_candidates=2,
    assumed_for_runs={"screen": Usage(400, 100), "reflector": Usage(600, 250), "curator": Usage(700, 150)},
    assumed_for_tasks={
        "generator": Usage(100, 50),
        "reflector": Usage(500, 120),
        "curator": Usage(300, 40),
        "judge": Usage(100, 40),
    },
)
