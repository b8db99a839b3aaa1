"""A model that sees the answer key says whose fault each failure was, and whether its problem is right."""

import json
from collections.abc import Sequence

from django.db import connection
from pydantic import BaseModel

from agents import llm
from agents.learning.transcripts import condense
from agents.prompts import fence
from benchmarks.airline import Recorded
from playbooks.models import Problem

INSTRUCTIONS = """\
You check an analysis of a customer service agent's failed conversation. You are given the conversation, the
benchmark's answer key (the simulated user's script and the actions that were expected), and the problems
under which a tool filed the conversation. The tool never saw the key.

- `difference`: one or two sentences on how what the agent did differs from what was expected.
- `agent_caused`: true if the agent had what it needed and its own mistake caused that difference. False if
  the simulated user left its script, the key goes against the agent's instructions, or a tool is to blame.
- `right_problem`: the number of a listed problem that correctly describes a mistake which caused the failure,
  or 0. Be strict: the same subject is not enough, nor is a real slip that did not cause the failure.
"""


class Label(BaseModel):
    difference: str
    agent_caused: bool
    right_problem: int


def label(run: Recorded, problems: Sequence[Problem]) -> Label:
    listed = "\n".join(f"{n}. {each.title}. {each.description}" for n, each in enumerate(problems, 1))
    parts = {
        "conversation": condense(run.trace.messages, 9000),
        "answer key": json.dumps(run.key),
        "problems": listed or "It was filed under none.",
    }
    try:
        return llm.ask(
            "labeller", INSTRUCTIONS, "\n\n".join(fence(text, name) for name, text in parts.items()), Label
        )
    finally:
        connection.close()
