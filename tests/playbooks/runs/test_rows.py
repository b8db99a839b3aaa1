"""A run's own time and details, and its identity when a file gives no id."""

import io
import json
from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from playbooks import catalog
from playbooks.insight import health, history, totals
from playbooks.models import Transcript
from playbooks.runs import record, retention
from playbooks.runs.ingest import ingest_file
from playbooks.runs.rows import EARLIEST
from playbooks.traces import Outcome, Trace, read_traces
from playbooks.traces.trace import Usage
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report

SAID = [{"role": "user", "content": "Refund the mug"}, {"role": "assistant", "content": "Done."}]
NOON = datetime(2025, 3, 1, 12, tzinfo=UTC)


def load(playbook, *lines):
    text = "\n".join(json.dumps({"messages": SAID, **line}) for line in lines)
    return ingest_file(lambda: playbook, io.BytesIO(text.encode()), "runs.jsonl", ADMIN)


def ago(days):
    return timezone.now() - timedelta(days)


@pytest.mark.parametrize(
    "given",
    ["2025-03-01T12:00:00Z", "2025-03-01T14:00:00+02:00", "2025-03-01 12:00", 1740830400, 1740830400000],
)
def test_a_run_keeps_its_own_time(playbook, api, given):
    api.post("runs", {"id": "posted", "messages": SAID, "started_at": given})
    load(playbook, {"id": "read", "timestamp": given})
    assert [run.started_at for run in playbook.runs.all()] == [NOON, NOON]
    assert api.get("runs/read")["started_at"] == "2025-03-01T12:00:00Z"


@pytest.mark.parametrize(
    "given", [None, "2999-01-01T00:00:00Z", "0001-01-01T00:00:00+05:00", "1970-01-01T00:00:00Z"]
)
def test_a_time_that_cannot_be_true_gives_way_to_the_arrival(playbook, api, given):
    run = api.post("runs", {"messages": SAID, "started_at": given})
    assert run["started_at"] == run["created_at"]


def test_an_unreadable_time_is_refused_by_the_api_and_costs_a_file_no_run(playbook, api):
    assert "started_at" in api.post("runs", {"messages": SAID, "started_at": "noon"}, expect=422)["detail"]
    assert load(playbook, {"started_at": "03/01/2025"}).stored == 1
    [warning] = api.get("runs/run-18a881f8e6ee74c4")["warnings"]
    assert "started_at" in warning


@pytest.mark.parametrize(
    ("usage", "kept"),
    [
        ({"input_tokens": 90, "output_tokens": 0, "cost": 0.02, "seconds": 1.5}, [90, 0, 0.02, 1.5]),
        ({"prompt_tokens": 90, "completion_tokens": 7, "total_tokens": 97}, [90, 7, None, None]),
        ({"input_tokens": 10, "cache_read_input_tokens": 80, "output_tokens": 7}, [90, 7, None, None]),
        ({"input_tokens": -1, "output_tokens": 10**30, "cost": "NaN", "seconds": [1]}, [None] * 4),
    ],
)
def test_usage_is_read_in_each_providers_words(playbook, api, usage, kept):
    api.post("runs", {"id": "posted", "messages": SAID, "usage": usage})
    load(playbook, {"id": "read", "usage": usage})
    assert [list(run["usage"].values()) for run in api.get("runs")["items"]] == [kept, kept]


def test_the_user_is_redacted_and_goes_with_the_transcript(playbook, api):
    catalog.configure(playbook, ADMIN, redact_personal=True, retention_days=30)
    sent = {"messages": SAID, "user": "ada@example.com", "agent_version": "2.1"}
    erased, expired = (api.post("runs", {**sent, "id": name}) for name in ("erased", "expired"))
    assert erased["user"] == expired["user"] not in (None, sent["user"])
    erased = api.delete("runs/erased")
    assert (erased["user"], erased["title"], erased["agent_version"]) == (None, "", "2.1")
    playbook.runs.update(created_at=ago(31))
    retention.expire(playbook)
    assert api.get("runs/expired")["user"] is None


def test_retention_counts_from_the_arrival(playbook):
    catalog.configure(playbook, ADMIN, retention_days=30)
    run = report(playbook, started_at=ago(90))
    retention.expire(playbook)
    assert Transcript.objects.filter(run=run).exists()


def test_history_that_arrives_after_the_sums_were_stored_falls_on_its_own_days(playbook, monkeypatch):
    monkeypatch.setattr(totals, "LIVE_ROWS", 0)
    monkeypatch.setattr(totals, "SETTLING", timedelta())
    for days in (5, 10):
        report(playbook, started_at=ago(days))
    assert health.BY_HOUR.store(playbook) == 2
    for days in (1, 7, 10, 20, 40):
        report(playbook, started_at=ago(days))
    for _ in ("before upkeep", "after it"):
        month = health.outcomes(playbook, ago(30))
        assert (month.period.unit, [step.runs for step in month.steps]) == ("day", [1, 2, 1, 1, 1])
        assert health.outcomes(playbook, ago(8)).total.runs == 3
        assert health.outcomes(playbook, EARLIEST).total.runs == 7
        health.BY_HOUR.store(playbook)


def test_an_entrys_trend_and_runs_go_by_the_runs_own_time(playbook, monkeypatch):
    monkeypatch.setattr(history, "TREND_ROWS", 3)
    entry = add_entry(playbook, "Check the order.")
    runs = {days: report(playbook, cited=[entry.key], started_at=ago(days)) for days in (9, 1, 20, 300)}
    period, points = history.trend([entry.pk])
    assert period.unit == "day"
    assert [point.start.date() for point in points] == [runs[days].started_at.date() for days in (20, 9, 1)]
    assert [row.run for row in history.with_verdict([entry.pk], None)] == [
        runs[days] for days in sorted(runs)
    ]


def test_tau2_and_atif_give_their_time_and_usage():
    spent = {"prompt_tokens": 100, "completion_tokens": 10}
    said = [{**message, "usage": spent} for message in SAID]
    simulation = {"messages": said, "start_time": "2025-03-01T12:00:00", "duration": 19.5, "agent_cost": 0.03}
    steps = [
        {"source": "user", "message": "Refund the mug", "timestamp": "2025-03-01T12:00:00Z"},
        {"source": "agent", "message": "Done.", "timestamp": "2025-03-01T12:00:19.5Z", "metrics": spent},
    ]
    atif = {"schema_version": "ATIF-v1.7", "agent": {"version": "2.1"}, "steps": steps}
    for file in ({"simulations": [simulation]}, {**atif, "final_metrics": {"total_cost_usd": 0.03}}):
        [trace] = read_traces(io.BytesIO(json.dumps(file).encode()))
        assert (trace.started_at, trace.usage) == (NOON, Usage(100, 10, 0.03, 19.5))
    assert trace.agent_version == "2.1"


def test_equal_messages_with_other_outcomes_or_times_are_other_runs(playbook):
    lines = [{"success": True}, {"success": False}, {"success": True}, {}, {"started_at": "2025-03-01"}]
    assert load(playbook, *lines[:3]).stored == 2
    assert load(playbook, *lines).stored == 2
    assert load(playbook, *lines).stored == load(playbook, *reversed(lines)).stored == 0


def test_a_file_that_the_first_version_imported_is_not_stored_again(playbook):
    """The id is the one that 0.1.0 gave these messages."""
    run, _ = record.record_run(playbook, Trace(SAID, id="run-18a881f8e6ee74c4", outcome=Outcome(True)), ADMIN)
    record.set_outcome(run, Outcome(False, "human"), ADMIN)
    first = {"success": True, "timestamp": "2025-03-01"}
    assert (load(playbook, first, first).stored, fresh(run).success) == (0, False)
    # A line that it had taken for a repeat is stored at last, and once.
    assert [load(playbook, first, {"success": False}).stored for _ in range(2)] == [1, 0]


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_conversation_is_titled_by_its_request_whichever_turn_comes_first(playbook, order):
    turns = [("Hi", "Hello!"), ("My parcel never arrived", "I am sorry.")]
    for number in order:
        task, reply = turns[number]
        run = report(playbook, task, reply=reply, conversation="chat", started_at=NOON + timedelta(number))
    assert (run.title, run.task, run.started_at) == (turns[1][0], turns[1][0], NOON)
