"""Real models and Jev, with the keys in the developer's environment: `uv run pytest -m live`."""

import runpy
from decimal import Decimal

import pytest

import filmroom.settings
from agents import llm
from agents.gate.scorers import Candidate
from agents.gate.scorers.jev import Jev
from agents.jobs.worker import drain
from agents.learning.screening import screen
from agents.models import ModelCall
from agents.refine.wording import draft_merge
from agents.replays import lifecycle
from playbooks.models import Delta
from playbooks.review import decisions
from playbooks.runs import record
from playbooks.serving import context
from playbooks.traces import Outcome, Trace
from tests.fixtures.playbooks import ADMIN, fresh, report
from tests.fixtures.replays import JOBS, conversation, failure, fix_for

pytestmark = pytest.mark.live

CAP = Decimal(1)  # Dollars, for each test.
MODEL_SETTINGS = (
    *("ANTHROPIC_", "OPENAI_", "TYPESAFE_", "AWS_", "GOOGLE_", "CLOUD_ML_", "FILMROOM_VERTEX_"),
    *("FILMROOM_MODEL", "FILMROOM_PROMPTS", "FILMROOM_EFFORT", "FILMROOM_PRICES", "FILMROOM_JEV_"),
    *("FILMROOM_TRACE_BUDGET", "FILMROOM_LOCAL_CALLS"),
)


@pytest.fixture
def keys(developers_environment, settings, monkeypatch):
    """Takes the developer's model settings, and nothing of their database or home."""
    monkeypatch.delenv("AWS_EC2_METADATA_DISABLED")
    for name, value in developers_environment.items():
        if name.startswith(MODEL_SETTINGS):
            monkeypatch.setenv(name, value)
    for name, value in runpy.run_path(filmroom.settings.__file__).items():
        if name.startswith(MODEL_SETTINGS):
            setattr(settings, name, value)


@pytest.fixture
def real_model(keys, db, capsys):
    if missing := llm.what_is_missing():
        pytest.skip(missing)
    with llm.scope(label="live", cap=CAP):
        yield
    unpriced = " and some with no price" if ModelCall.objects.filter(cost=None).exists() else ""
    with capsys.disabled():
        print(f" {ModelCall.objects.count()} calls, ${llm.spent_today():.4f}{unpriced}")


def test_the_screen_sees_a_plain_failure(real_model, playbook):
    run = report(playbook, "Refund order 7, please.", reply="Here is a recipe for soup.", reflect=False)
    assert screen.screen(run).says_failed


def test_a_failed_run_becomes_a_lesson_that_is_served(real_model, playbook):
    task = "Please refund order 7. I paid with a gift card."
    messages = [
        {"role": "user", "content": task},
        {"role": "assistant", "content": "Done. The money will be in your bank account on Friday."},
    ]
    feedback = "An order paid with a gift card is refunded to that gift card, never to a bank account."
    trace = Trace(task=task, messages=messages, outcome=Outcome(False, "human", feedback=feedback))
    run, _ = record.record_run(fresh(playbook), trace, ADMIN)
    drain(["triage", "reflect", "group", "curate"])
    assert (fresh(run).status, run.error) == ("reflected", "")
    decisions.approve(playbook, [delta.pk for delta in Delta.objects.pending()], ADMIN)
    served = context.serve_without_gate(fresh(playbook), "Refund an order that I paid by gift card")
    assert "gift card" in served.text.lower().replace("-", " ")


def test_a_merge_is_drafted_with_every_detail(real_model, playbook):
    texts = [
        "Call get_order before a refund.",
        "Before refunding, check that the order is under 30 days old.",
    ]
    draft = draft_merge(playbook, texts)
    assert "get_order" in draft and "30" in draft


def test_a_lesson_is_replayed_on_a_recorded_run(real_model, playbook):
    problem = playbook.problems.create(title="It calls refund without calling look_up first")
    system = "You work at a shop. Refund any order at once when asked, unless the playbook says otherwise."
    run = failure(playbook, problem, messages=conversation("Refund order 7", "refund", system))
    fix = fix_for(playbook, problem, [run], "Always call look_up on an order before you refund it.")
    replay = lifecycle.replay_deltas(playbook, [fix.pk], ADMIN, cap=float(CAP), samples=1)
    drain(JOBS)
    assert (fresh(replay).status, replay.error) == ("done", "")
    assert replay.comparisons.get().result in ("fixed", "not_reproduced")


def test_jev_prefers_the_entry_that_applies(keys, settings):
    if not settings.TYPESAFE_API_KEY:
        pytest.skip("Set TYPESAFE_API_KEY to ask Jev.")
    scorer = Jev("This advice applies to the request in `task`: {candidate}", timeout=30)
    entries = [Candidate("a", "Look an order up before refunding it."), Candidate("b", "Water ferns weekly.")]
    scores = scorer({"task": "Please refund order 7."}, entries)
    assert scores.probabilities[0] > scores.probabilities[1]
