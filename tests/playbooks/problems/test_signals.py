import json
from datetime import timedelta

import pytest
from django.utils import timezone

from playbooks import catalog
from playbooks.models import Job, Problem, Run
from playbooks.problems import edits, listing, rates, signals
from playbooks.runs import record
from playbooks.traces import Outcome
from playbooks.traces.messages import normalise_messages
from playbooks.webhooks import news
from playbooks.webhooks.models import Webhook
from tests.fixtures.playbooks import ADMIN, fresh, report

ASKED = {"role": "user", "content": "Book it."}
DONE = {"role": "assistant", "content": "Done."}


def call(result, tool="book", **arguments):
    made = {"id": "c", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "tool_calls": [made]},
        {"role": "tool", "tool_call_id": "c", "content": result},
    ]


def run_with(playbook, *steps, **fields):
    return report(playbook, messages=normalise_messages([ASKED, *steps, DONE]), **fields)


@pytest.mark.parametrize(
    ("error", "arguments", "masked"),
    [
        ("Error: flight HAT136 not available on 2024-05-20.", "{}", "Error: flight … not available on …."),
        ("Error: reservation ZFAKQY not found", '{"id": "ZFAKQY"}', "Error: reservation … not found"),
        ("Error: no user ann@example.com at https://x.test/a", "{}", "Error: no user … at …"),
        (
            "Traceback (most recent call last):\n  File x\nKeyError: 'Zoë'",
            '{"k": "Zo\\u00eb"}',
            "KeyError: '…'",
        ),
        ("Error: status is wrong for 1, 2, 3", '{"status": "is"', "Error: status is wrong for …"),
    ],
)
def test_what_is_particular_to_one_run_is_masked(error, arguments, masked):
    assert signals.mask(error, arguments) == masked


def test_a_tool_error_that_recurs_is_a_problem_with_no_model(playbook):
    run_with(playbook, *call("Error: total is 305, but paid 255"), reflect=False)
    run_with(playbook, *call("Error: no seats"))
    assert not listing.listed(playbook)
    again = run_with(playbook, *call("Error: Total is 90, but paid 1"))
    run_with(playbook, *call("Booked."))
    [problem] = listing.listed(playbook)
    assert (problem.title, problem.run_count) == ("book: Error: total is …, but paid …", 2)
    assert again.sightings.get().lines == [2]
    assert (rates.measure(problem).basis, rates.measure(problem).before) == ("signal", rates.Rate(2, 4))


def test_repeated_calls_cut_off_endings_and_low_ratings(playbook):
    twice = [*call("[]", day=1), *call("[]", day=1)]
    assert run_with(playbook, *twice).signals == ["repeated_call"]
    assert run_with(playbook, *call("[]", day=1), ASKED, *call("[]", day=1)).signals == []
    assert report(playbook, messages=normalise_messages([ASKED, *call("[]")])).signals == ["cut_off"]
    rated = record.set_outcome(report(playbook), Outcome(None, "check", score=2), ADMIN)
    assert signals.signals_of(rated) == []
    catalog.configure(rated.playbook, ADMIN, success_score=4)
    assert signals.signals_of(rated) == ["low_rating"]


def test_a_conversation_is_read_again_as_it_grows(playbook):
    first = normalise_messages([ASKED, *call("Error: no seats")])
    assert report(playbook, messages=first, conversation="c").signals == ["tool_error", "cut_off"]
    run = report(playbook, messages=[*first, DONE], conversation="c")
    assert (fresh(run).signals, Problem.objects.get().run_count) == (["tool_error"], 1)


def test_upkeep_reads_earlier_runs_and_forgets_errors_that_never_recurred(playbook):
    for error in ("Error: no seats", "Error: no seats", "Error: once"):
        run_with(playbook, *call(error))
    Problem.objects.all().delete()
    Run.objects.update(signals=None)
    assert (signals.catch_up(playbook), signals.catch_up(playbook)) == (3, 0)
    Problem.objects.update(created_at=timezone.now() - timedelta(days=31))
    signals.catch_up(playbook)
    assert [(problem.title, problem.run_count) for problem in Problem.objects.all()] == [
        ("book: Error: no seats", 2)
    ]


@pytest.mark.slow
def test_a_leftover_does_not_reopen_a_problem_but_a_return_does_and_is_told_once(playbook):
    Webhook.objects.create(playbook=playbook, url="none:", secret="s", site_url="http://site.test")
    for _ in range(10):
        run_with(playbook, *call("Error: no seats"))
    problem = edits.change(playbook, Problem.objects.get().pk, {"status": "fixed"}, ADMIN)
    for _ in range(12):
        run_with(playbook)
    run_with(playbook, *call("Error: no seats"))
    measured = rates.measure(problem)
    assert (measured.before, measured.after) == (rates.Rate(10, 10), rates.Rate(1, 13))
    assert listing.status_of(problem) == "fixed"
    for _ in range(20):
        run_with(playbook, *call("Error: no seats"))
    assert listing.status_of(problem) == "returned"
    news.schedule()
    news.schedule()
    body = Job.objects.get(kind="webhook").args["body"]
    assert (body["type"], body["data"]["problem"]["id"]) == ("problem.returned", problem.pk)


def test_a_run_taken_out_stays_out(playbook):
    runs = [run_with(playbook, *call("Error: no seats")) for _ in range(3)]
    edits.remove_runs(playbook, Problem.objects.get().pk, runs[:1], ADMIN)
    Run.objects.update(signals=None)
    signals.catch_up(playbook)
    assert Problem.objects.get().run_count == 2
