"""One tiny real call for each kind of reply that Filmroom asks for, to each model that would give it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import BaseModel

from agents import llm
from agents.experiments import generator
from agents.experiments.tasks import graders
from agents.learning import curation, grouper, reflector
from agents.learning.screening import screen
from agents.llm.errors import REJECTED
from agents.models import ModelCall
from agents.refine import judge, wording
from agents.replays.judge import Rulings
from playbooks.models import Playbook


class Probe(NamedTuple):
    name: str
    role: str  # Whose model gives this reply.
    shape: type[BaseModel]
    example: dict[str, Any]


PROBES = [
    Probe("screen", "screen", screen.Impression, {"title": "A test", "failure_percent": 0}),
    Probe("reflector", "reflector", reflector.Analysis, {"diagnosis": "A test", "lessons": []}),
    Probe("grouper", "curator", grouper.Groups, {"groups": []}),
    Probe("curator", "curator", curation.Operations, {"operations": []}),
    Probe("merge", "curator", wording.MergedText, {"content": "A test"}),
    Probe("generator", "generator", generator.Answer, {"answer": "4", "explanation": "A test"}),
    Probe("judge", "judge", judge.Answers, {"findings": []}),
    Probe("grader", "judge", graders.Grade, {"reason": "A test", "correct": True}),
    Probe("replay", "judge", Rulings, {"rulings": []}),
]


@dataclass(frozen=True)
class Result:
    name: str
    spec: str
    error: llm.ModelError | None
    call: ModelCall | None  # None if no request was sent.

    @property
    def cost(self) -> Decimal | None:
        """None if the model has no known price."""
        return self.call.cost if self.call and self.call.input_tokens else Decimal(0)


def run_all() -> Iterator[Result]:
    """Covers the site's models and every playbook's own. A model that cannot be reached is asked once."""
    playbooks = [None, *Playbook.objects.filter(parent=None).exclude(models={})]
    unreachable = set()
    for probe in PROBES:
        for spec in dict.fromkeys(llm.spec_for(playbook, probe.role) for playbook in playbooks):
            if spec in unreachable:
                continue
            result = _run(probe, spec)
            if result.error and not _may_be_the_schema(result.error):
                unreachable.add(spec)
            yield result


def _may_be_the_schema(error: llm.ModelError) -> bool:
    return isinstance(error, llm.PermanentFailure) and error.block in (None, REJECTED)


def _run(probe: Probe, spec: str) -> Result:
    calls = ModelCall.objects.filter(label="probe").order_by("pk")
    before, failure = calls.last(), None
    try:
        with llm.scope(label="probe", step=probe.name):
            conversation = llm.Conversation("check", "", model=llm.usable_model(spec), tries=1)
            example = json.dumps(probe.example)
            conversation.say(f"This tests a connection. Reply with {example}, and any other fields empty.")
            conversation.structured(probe.shape)
    except llm.ModelError as error:
        failure = error
    latest = calls.last()
    return Result(probe.name, spec, failure, None if latest == before else latest)
