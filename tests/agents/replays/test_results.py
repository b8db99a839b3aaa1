import threading
import time
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.utils import timezone

from agents.erase import erase_run
from agents.replays import judge, lifecycle, reports
from agents.replays.models import Moment, Replay, Step
from playbooks import catalog, jobs
from playbooks.errors import Conflict, Forbidden, Invalid
from playbooks.models import Delta, Job, Run
from playbooks.review import decisions, queue
from playbooks.runs import retention
from tests.fixtures.model import Refusal, Status, UseTool
from tests.fixtures.playbooks import ADMIN, AGENT, REVIEWER, add_entry, fresh, propose
from tests.fixtures.replays import JOBS, failure, fix_for, judge_by, script_replays, success
from tests.fixtures.replies import ADVICE

VERDICTS = {"s": "sound", "m": "same_mistake", "o": "other_mistake"}


@pytest.fixture
def fix(playbook, problem):
    runs = [failure(playbook, problem, f"Refund order {number}") for number in (1, 2)]
    success(playbook)
    return fix_for(playbook, problem, runs[:1])


@pytest.mark.parametrize(
    ("mistake", "is_check", "without", "changed", "result"),
    [
        ("x", False, "mmm", "sss", "fixed"),
        ("x", False, "mss", "sss", "fixed"),
        ("x", False, "mmm", "ssm", "not_fixed"),
        ("x", False, "mmm", "ooo", "not_fixed"),
        ("x", False, "sss", "sss", "not_reproduced"),
        ("x", False, "ooo", "sss", "not_reproduced"),
        ("x", True, "sss", "sss", "unchanged"),
        ("x", True, "sss", "mms", "broken"),
        ("x", True, "mss", "mmm", "broken"),
        ("x", True, "mms", "mmm", "not_fixed"),
        ("", False, "sss", "oos", "broken"),
        ("", False, "sss", "oss", "unchanged"),
        ("", False, "ooo", "ooo", "unchanged"),
    ],
)
def test_what_the_verdicts_add_up_to(mistake, is_check, without, changed, result):
    sides = {False: without, True: changed}
    steps = [Step(has_change=side, verdict=VERDICTS[each]) for side in sides for each in sides[side]]
    assert judge.result_of(Moment(mistake=mistake), steps, is_regression_check=is_check) == result


def test_a_good_lesson_fixes_its_runs_and_breaks_none(fix, replay, model):
    report = replay(fix)
    assert (report.replay.status, report.headline) == ("done", "Fixed 2 of 2 · broke 0 of 1")
    assert [len(model.asked(role)) for role in ("replay_without", "replay_with", "replay_judge")] == [9, 9, 3]
    assert report.cost > 0 and report.replay.estimate > 0


def test_a_bad_lesson_breaks_a_success(playbook, fix, replay):
    assert replay(propose(playbook, "Never refund an order.")).headline == "Broke 1 of 1"


def test_the_page_says_that_a_rule_changed_on_purpose_shows_as_broken_too(playbook, fix, replay, web):
    reports = replay(fix), replay(propose(playbook, "Never refund an order."))
    good, bad = (web.get(f"/playbooks/support/replays/{each.replay.pk}/").text for each in reports)
    for words in ("changed on purpose shows as broken too", "may be just what you meant to change"):
        assert (words in good, words in bad) == (False, True)


def test_a_mistake_that_does_not_recur_is_not_counted_as_fixed(fix, replay, model):
    model.always("replay_without", UseTool("look_up", {"order": 7}))
    assert replay(fix).headline == "2 not reproduced · broke 0 of 1"


def test_the_judge_cannot_tell_the_sides_apart(playbook, fix, replay, model):
    replay(fix)
    first = [request.text for request in model.asked("replay_judge")]
    model.always("replay_without", UseTool("look_up", {"order": 7}))
    model.always("replay_with", UseTool("refund", {"order": 7}))
    replay(fix)
    assert [request.text for request in model.asked("replay_judge")][3:] == first
    assert not any(ADVICE in text for text in first)


def test_runs_that_the_curator_did_not_read_come_first(playbook, problem, replay):
    runs = [failure(playbook, problem, f"Refund order {number}") for number in range(7)]
    report = replay(fix_for(playbook, problem, runs[3:]), samples=1)
    read = {each.run: each.was_read for each in report.replay.comparisons.all()}
    assert read == {runs[0]: False, runs[1]: False, runs[2]: False, runs[5]: True, runs[6]: True}
    assert report.read == 2


def test_a_success_that_the_curator_read_says_so(playbook, team, replay):
    good = success(playbook)
    team.fail()
    report = replay(Delta.objects.get(), samples=1)
    assert report.replay.comparisons.get(moment__transcript=good.pk).was_read


def test_its_page_says_that_a_run_waits_until_the_replay_has_ended(playbook, fix, model, web, run_jobs):
    replay = lifecycle.replay_deltas(playbook, [fix.pk], REVIEWER)
    run_jobs("replay")
    page = f"/playbooks/support/replays/{replay.pk}/"
    assert web.get(page).text.count(">Waiting<") == 3
    web.post(f"{page}cancel/")
    assert web.get(page).text.count(">No result<") == 3


def test_editing_the_wording_outdates_the_result(api, fix, replay):
    done = replay(fix, samples=1).replay
    assert not api.get(f"replays/{done.pk}")["outdated"]
    api.patch(f"deltas/{fix.pk}", {"content": "Look first.", "version": 1})
    assert api.get(f"replays/{done.pk}")["outdated"]


def test_it_stops_at_its_cap(fix, replay, settings):
    settings.FILMROOM_PRICES = {"claude-sonnet-5-5": {"input": 100, "output": 0}}
    cap = replay(fix).cost * 0.9
    report = replay(fix, cap=cap)
    assert report.replay.status == "capped" and "spending cap" in report.replay.error
    assert 0 < report.cost <= cap and report.ended < report.total


def test_a_moment_that_fails_is_counted_apart_and_all_failing_fails_the_replay(fix, replay, model):
    model.always("replay_with", lambda request: Refusal() if "order 1" in request.user else "Let me see.")
    assert replay(fix, samples=1).counts["failed"] == 1
    model.always("replay_judge", {"rulings": []})
    report = replay(fix, samples=1)
    assert report.replay.status == "failed" and "one ruling for each step" in report.replay.error


def test_an_outage_costs_no_step_twice(fix, replay, model):
    model.script("replay_judge", Status(503))
    assert replay(fix, samples=1).replay.status == "done"
    assert len(model.asked("replay_with")) == 3


def test_a_cancelled_replay_asks_no_more(playbook, fix, model, run_jobs):
    started = lifecycle.replay_deltas(playbook, [fix.pk], REVIEWER)
    assert lifecycle.replay_deltas(playbook, [fix.pk], REVIEWER) == started
    run_jobs("replay")
    lifecycle.cancel(started, REVIEWER)
    run_jobs(*JOBS)
    assert fresh(started).status == "cancelled" and not model.asked("replay_without")


def test_refusals_name_their_cause(playbook, model, settings):
    alone = propose(playbook, ADVICE)
    with pytest.raises(Invalid, match="nothing to replay"):
        lifecycle.replay_deltas(playbook, [alone.pk], REVIEWER)
    success(playbook)
    with pytest.raises(Forbidden):
        lifecycle.replay_deltas(playbook, [alone.pk], AGENT)
    with pytest.raises(Invalid, match="replay_cap of 2"):
        lifecycle.replay_deltas(playbook, [alone.pk], REVIEWER, cap=50)
    settings.ANTHROPIC_API_KEY = ""
    with pytest.raises(Invalid, match="ANTHROPIC_API_KEY"):
        lifecycle.replay_deltas(playbook, [alone.pk], REVIEWER)
    decisions.approve(playbook, [alone.pk], ADMIN)
    with pytest.raises(Conflict, match="already approved"):
        lifecycle.replay_deltas(playbook, [alone.pk], REVIEWER)


def test_saved_moments_catch_a_release_that_brings_the_mistake_back(
    playbook, api, web, fix, replay, run_jobs
):
    moments = api.get(f"replays/{replay(fix, samples=1).replay.pk}")["moments"]
    assert api.post("moments", {"ids": [moment["id"] for moment in moments]})["count"] == 3
    decisions.approve(playbook, [fix.pk], ADMIN)
    catalog.configure(playbook, ADMIN, staged=True)
    decisions.approve(
        playbook, [propose(playbook, op="remove", targets=[fresh(fix).entry.key]).pk], ADMIN, confirm=True
    )
    check = api.post("replays", {"release": 2})
    run_jobs(*JOBS)
    found = api.get(f"replays/{check['id']}")
    assert [found[name] for name in ("status", "against", "broken", "unchanged")] == ["done", 1, 2, 1]
    page = web.get(f"/playbooks/support/replays/{check['id']}/").text
    assert (page.count("This run went wrong once"), page.count("This run went well")) == (2, 1)


def test_the_api_gives_the_five_counts(api, fix, model, run_jobs):
    script_replays(model)
    model.always("replay_judge", judge_by(lambda step, request: "SAME_MISTAKE"))
    started = api.post("replays", {"ids": [fix.pk]})
    assert started["status"] == "queued"
    run_jobs(*JOBS)
    found = api.get(f"replays/{started['id']}")
    counts = [found[name] for name in ("fixed", "not_fixed", "not_reproduced", "broken", "unchanged")]
    assert counts == [0, 2, 0, 0, 1]
    assert "not both" in api.post("replays", {"ids": [fix.pk], "release": 1}, expect=422)["detail"]


def test_erasing_and_expiry_take_a_runs_steps_with_them(playbook, fix, replay):
    done = replay(fix, samples=1).replay
    erase_run(done.comparisons.last().run, ADMIN)
    assert (Step.objects.count(), reports.report_of(done).total) == (4, 2)
    Run.objects.update(created_at=timezone.now() - timedelta(days=3))
    retention.expire(catalog.configure(playbook, ADMIN, retention_days=1))
    assert not (Step.objects.exists() or Moment.objects.exists())


def test_erasing_clears_errors_that_quote_the_run(playbook, replay, model, settings):
    settings.FILMROOM_JOB_TRIES = 1
    run = success(playbook, "Refund Kim Lee")
    model.always("replay_without", Status(500, "Cannot read: Refund Kim Lee"))
    failed = replay(propose(playbook, ADVICE), samples=1).replay
    assert "Kim Lee" in failed.error and Job.objects.filter(error__contains="Kim Lee").exists()
    erase_run(run, ADMIN)
    assert fresh(failed).error == "" and not Job.objects.filter(error__contains="Kim Lee").exists()


def test_a_delta_that_is_erased_with_its_run_takes_every_replay_of_it_along(playbook, team, replay):
    success(playbook)
    team.fail()
    delta = Delta.objects.get()
    other = propose(playbook, "Say goodbye.")
    *_, kept = (replay(*tried, samples=1).replay for tried in ([delta], [delta, other], [other]))
    assert Step.objects.count() == 10
    erase_run(delta.own_support.get().run, ADMIN)
    assert (Delta.objects.get(), Replay.objects.get(), Step.objects.count()) == (other, kept, 2)


@pytest.mark.django_db(transaction=True)
def test_the_last_two_moments_ending_together_end_the_replay(playbook, problem, model, run_jobs):
    fix = fix_for(playbook, problem, [failure(playbook, problem, task) for task in ("One", "Two")])
    started = lifecycle.replay_deltas(playbook, [fix.pk], REVIEWER)
    run_jobs("replay")
    first, second = started.comparisons.all()

    def give_up(comparison):
        started.comparisons.filter(pk=comparison.pk).update(result="failed", error="It is down.")
        lifecycle.end_if_complete(started)

    def is_waiting():
        with connection.cursor() as cursor:
            cursor.execute("SELECT 1 FROM pg_locks WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid))")
            return cursor.fetchone()

    other = threading.Thread(target=lambda: (give_up(second), connection.close()))
    with transaction.atomic():  # As when a worker fails a job.
        give_up(first)
        other.start()
        while other.is_alive() and not is_waiting():
            time.sleep(0.01)
    other.join()
    assert fresh(started).status == "failed"


def test_the_setting_pays_for_each_wording_once(playbook, api, fix, model, run_jobs):
    script_replays(model)

    def ask():
        jobs.enqueue("replay_new", playbook, str(fix.pk), {"delta": fix.pk})
        run_jobs(*JOBS)
        return fix.replays.count()

    assert ask() == 1
    Delta.objects.update(held_until=timezone.now() + timedelta(minutes=10))
    assert (ask(), fresh(fix).held_until) == (1, None)
    api.patch(f"deltas/{fix.pk}", {"content": "Look first.", "version": 1})
    assert ask() == 2


def test_a_new_fix_is_shown_once_it_has_been_replayed(playbook, team, model, run_jobs):
    script_replays(model)
    add_entry(playbook, "Be brief.")
    team.set(replay_first=True)
    team.fail()
    assert not queue.Filters().deltas(playbook).exists()
    run_jobs(*JOBS)
    assert queue.Filters().deltas(playbook).get().replays.get().status == "done"


def test_a_fix_that_cannot_be_replayed_is_not_hidden(playbook, team, run_jobs, settings):
    team.set(replay_first=True)
    team.fail()
    settings.ANTHROPIC_API_KEY = ""
    run_jobs(*JOBS)
    assert queue.Filters().deltas(playbook).count() == 1
