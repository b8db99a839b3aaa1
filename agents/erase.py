"""Erasing one run. Whatever keeps a copy of a run's text must be named here."""

from django.db import transaction

from agents.experiments import erase as experiments
from agents.gate.fields.models import FieldTraining, Payload
from agents.gate.fields.text import words
from agents.gate.fields.text.notes import REF_IN_NOTE
from agents.replays.models import Replay
from playbooks import audit, jobs
from playbooks.actors import Actor
from playbooks.insight import placements
from playbooks.intake import telemetry
from playbooks.models import Playbook, Run, Transcript
from playbooks.runs import conversations
from playbooks.runs.erase import erase_text
from playbooks.webhooks import news

COMPARED_RUNS = 20


@transaction.atomic
def erase_run(run: Run, actor: Actor) -> Run:
    """Safe to repeat. Every part of a split conversation is erased with it.

    The gate's vector of its task goes with the upkeep that this queues.
    """
    actor.require("manage")
    playbook = run.playbook
    for part in conversations.parts_of(run):
        telemetry.forget(part)
    conversations.lock(playbook, run.conversation or run.public_id)
    playbook.lock_review()
    run.refresh_from_db()
    if run.erased_at:
        return run
    for part in conversations.parts_of(run):
        experiments.forget(part)
        _erase_from_filter(part)
        placements.forget(part)  # Ahead of `erase_text`, since the summary that it deletes may be large.
    playbook.lock_runs()
    run.refresh_from_db()  # An outcome may have arrived meanwhile.
    for part in conversations.parts_of(run):
        part.model_calls.update(reply="", error="")
        # The run's own steps go with its transcript, but a provider's error may quote the run too.
        replays = playbook.replays.filter(comparisons__moment__transcript=part.pk)
        replays.filter(status__in=(Replay.Status.FAILED, *Replay.ACTIVE)).update(error="")
        _erase_copies_of_deltas(playbook, erase_text(part), actor)
    audit.record(playbook, actor, "erase", f"Erased run {run}")
    jobs.enqueue("upkeep", playbook)
    return run


def _erase_copies_of_deltas(playbook: Playbook, ids: list[int], actor: Actor) -> None:
    """They may quote the run, and a model that was shown one, even among others, may have repeated it."""
    if ids:
        playbook.replays.filter(versions__has_any_keys=list(map(str, ids))).delete()
        experiments.forget_deltas(playbook, ids, actor)
        news.forget_deltas(playbook, ids)


def _erase_from_filter(run: Run) -> None:
    transcript = Transcript.objects.filter(run=run).defer("search").first() or Transcript(messages=[])
    refs = [ref for message in transcript.messages for ref in REF_IN_NOTE.findall(message["content"])]
    Payload.objects.filter(filtering__playbook=run.playbook, filtering__ref__in=refs).delete()

    # The filter keeps the sentences of system prompts, and some are about one customer. It also needs
    # the policy in them, so those that other runs have are kept.
    training = FieldTraining.objects.filter(playbook=run.playbook).first()
    if training is None:
        return
    others = Transcript.objects.filter(run__playbook=run.playbook).exclude(run=run).order_by("-pk")
    prompts = {
        message["content"]
        for messages in others.values_list("messages", flat=True)[:COMPARED_RUNS].iterator(1)
        for message in messages
        if message["role"] == "system"
    }
    shared = {sentence for prompt in prompts for sentence in words.sentences(prompt)}
    learned = {**training.learned, "prompt": [said for said in training.learned["prompt"] if said in shared]}
    training.delete()  # A new row, whose id tells every process to read it again.
    FieldTraining.objects.create(playbook=run.playbook, source="", learned=learned, report=training.report)
