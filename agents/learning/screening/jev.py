"""Jev in the screen's place. It answers yes or no, so a run keeps the title that code gave it."""

import time
from collections.abc import Sequence
from decimal import Decimal

from django.conf import settings

from agents import llm
from agents.gate.scorers import Candidate, ScorerFault
from agents.gate.scorers.jev import DOLLARS_PER_TOKEN, Jev
from agents.llm.spending import daily_cap_notice
from agents.models import ModelCall
from playbooks.models import Run
from playbooks.privacy import scrub

PROVIDER = "typesafe"
TIMEOUT_FACTOR = 5  # The setting is for the gate, where an agent is waiting. Here nobody is.
USUAL_SUCCESS = "The agent did all that the user asked and that it was allowed to do, and nothing else."
SUCCEEDED = "The conversation in `transcript` meets the standard in `success_means`."
SHOWS = "The conversation in `transcript` shows this problem: "


def model_name() -> str:
    return f"{PROVIDER}:{settings.FILMROOM_JEV_MODEL}"


def ask(run: Run, transcript: str, success_means: str, problems: Sequence[str]) -> list[float] | None:
    """The chance that the run succeeded, and then that it shows each problem. None if Jev failed.

    Either way the call is on record, with its cost and the cause of a failure.
    """
    playbook = run.playbook
    if notice := daily_cap_notice(playbook):
        raise llm.Paused(notice)
    state = scrub(playbook, {"success_means": success_means or USUAL_SUCCESS, "transcript": transcript})
    questions = [SUCCEEDED, *(SHOWS + scrub(playbook, problem) for problem in problems)]
    scorer = Jev("{candidate}", timeout=TIMEOUT_FACTOR * settings.FILMROOM_JEV_TIMEOUT)
    call = ModelCall.objects.create(playbook=playbook, run=run, role="screen", model=model_name())
    started = time.monotonic()
    try:
        scores = scorer(state, [Candidate(str(number), text) for number, text in enumerate(questions)])
        chances, cost, error = list(scores.probabilities), scores.cost, ""
    except ScorerFault as fault:
        chances, cost, error = None, fault.cost, str(fault)
    ModelCall.objects.filter(pk=call.pk).update(
        input_tokens=round(cost / DOLLARS_PER_TOKEN),
        cost=Decimal(f"{cost:.8f}"),
        seconds=time.monotonic() - started,
        error=error,
    )
    return chances
