"""A small playbook to try reviewing on. All of it is model-written, and the pages say that it is a sample."""

import json
from importlib import resources
from typing import Any

import yaml
from django.db import transaction

from playbooks import catalog
from playbooks.actors import OPERATOR, Actor
from playbooks.formats import Item, Outline
from playbooks.models import Cause, Finding, Origin, Playbook, Reflection, Run
from playbooks.problems import sightings
from playbooks.review import proposals, similarity
from playbooks.review.drafts import Draft
from playbooks.runs import evidence, record
from playbooks.serving import context
from playbooks.traces import Outcome, Trace
from playbooks.traces.messages import normalise_messages
from playbooks.transfer import imports

AUTHOR = Actor("the sample", "admin")


@transaction.atomic
def load_sample(actor: Actor = OPERATOR) -> Playbook:
    """Load it, unless it is there already."""
    if loaded := Playbook.objects.filter(is_sample=True, parent=None).first():
        return loaded
    data = yaml.safe_load(resources.files(__name__).joinpath("bookshop.yaml").read_text("utf-8"))
    taken = set(Playbook.objects.values_list("slug", flat=True))
    slug = next(
        slug for n in range(1, len(taken) + 2) if (slug := f"sample-{n}".removesuffix("-1")) not in taken
    )
    playbook = catalog.create_playbook(slug, actor, **data["playbook"])
    Playbook.objects.filter(pk=playbook.pk).update(is_sample=True)
    items = [Item(**entry) for entry in data["entries"]]
    outline = Outline("sample", list(dict.fromkeys(item.section for item in items)), items, [])
    imports.import_outline(playbook, outline, "the sample", AUTHOR, approve=True)
    similarity.embed_missing(playbook)
    stored = {name: _store_run(playbook, name, run) for name, run in data["runs"].items()}
    for delta in data["deltas"]:
        behind = {stored[name]: lines for name, lines in delta.pop("runs").items()}
        proposals.propose(playbook, Draft(**delta), AUTHOR, Origin.SAMPLE, behind)
    for problem in data["problems"]:
        _store_problem(playbook, problem, stored)
    return playbook


def _store_problem(playbook: Playbook, data: dict[str, Any], runs: dict[str, Run]) -> None:
    """Its findings are stored as settled, so that no model is asked for a fix that the sample already has."""
    playbook.lock()
    cause, faults = data.pop("cause"), data.pop("runs")
    problem = playbook.problems.create(**data)
    for name, (line, mistake) in faults.items():
        found = {"mistake": mistake, "message": line, "cause": cause, "state": Finding.State.DONE}
        runs[name].reflection.findings.create(problem=problem, **found)
        sightings.record(runs[name], "reflector", {problem: [line]})
        if cause == Cause.AGENT:
            runs[name].supports.update(problem=problem)


def _store_run(playbook: Playbook, name: str, data: dict[str, Any]) -> Run:
    messages = normalise_messages([_message(step) for step in data["steps"]])
    given = context.serve_without_gate(playbook, messages[0]["content"]).record
    trace = Trace(
        messages, id=name, context_id=str(given.pk), tags=data["tags"], outcome=Outcome(**data["outcome"])
    )
    run, _ = record.record_run(playbook, trace, AUTHOR, reflect=False)
    Reflection.objects.create(
        run=run,
        version=run.version,
        diagnosis=data["diagnosis"],
        lessons=data.get("lessons", []),
        model="the sample's author (model-written, not a Reflector's reply)",
    )
    evidence.record_verdicts(run, {key: tuple(verdict) for key, verdict in data["verdicts"].items()})
    Run.objects.filter(pk=run.pk).update(status=Run.Status.REFLECTED)
    return run


def _message(step: dict[str, Any]) -> dict[str, Any]:
    ((who, said),) = step.items()
    if who in ("user", "assistant", "tool"):
        return {"role": who, "content": said if isinstance(said, str) else json.dumps(said)}
    return {"role": "assistant", "tool_calls": [{"id": who, "name": who, "arguments": said}]}
