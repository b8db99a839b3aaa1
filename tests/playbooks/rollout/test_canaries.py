import json

import numpy as np
import pytest

from agents.jobs import upkeep
from playbooks import catalog, formats
from playbooks.errors import Conflict
from playbooks.models import Canary, Screening, Support
from playbooks.problems import listing, sightings
from playbooks.review import decisions, releases
from playbooks.rollout import canaries, promotions
from playbooks.rollout.comparison import Sample, compare
from playbooks.transfer import archives, restore
from playbooks.webhooks import news
from playbooks.webhooks.models import Webhook
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report
from tests.fixtures.rollouts import serve, traffic


@pytest.fixture
def canary(staged):
    promotions.promote(staged, 2, ADMIN, 0.5)
    return Canary.objects.get()


@pytest.fixture
def problem(staged):
    """Its fix is release 3, in staging."""
    made = staged.problems.create(title="It refunds twice")
    run = report(staged, reflect=False)
    sightings.record(run, "reflector", {made: [1]})
    delta = propose(staged, "Refund once.", runs=[run])
    Support.objects.update(problem=made)
    decisions.approve(staged, [delta.pk], ADMIN)
    return made


def screen(runs, problem=None, shows=lambda run: False, fails=lambda run: False):
    for run in runs:
        asked = [problem.pk] if problem else []
        Screening.objects.create(run=run, message_count=2, model="m", failure_chance=fails(run), asked=asked)
        if shows(run):
            sightings.record(run, "screen", {problem: [1]})


def test_the_sweep_halts_a_harmful_canary_and_the_webhook_says_why_once(staged, canary, listener, run_jobs):
    Webhook.objects.create(playbook=staged, url=listener.url, secret="whsec_YWJj", on_releases=False)
    traffic(staged, 30, lambda release: release == 1)
    for _ in range(2):
        canaries.check_due()
        news.schedule()
    run_jobs("webhook")
    [message] = [json.loads(request.body) for request in listener.received]
    assert (message["type"], message["data"]["release"]) == ("canary.halted", 2)
    assert "Verified success was 0%" in message["text"]
    assert (fresh(canary).status, fresh(staged).production) == ("halted", 1)


def test_a_canary_that_helps_is_never_promoted_by_itself(staged, canary):
    traffic(staged, 30, lambda release: release == 2)
    assert upkeep.STEPS["canary"](staged) == "running"
    assert (canaries.results_of(fresh(canary))[0].verdict, fresh(staged).production) == ("helps", 1)


def test_runs_that_chance_did_not_assign_and_repeats_of_one_draw_prove_nothing(staged, canary):
    traffic(staged, 12, lambda release: release == 1 or None)
    drawn = next(each for each in (serve(staged) for _ in range(20)) if each.release == 2)
    for _ in range(8):
        for given in (drawn, serve(staged, stage="staging"), serve(staged, release=2)):
            report(staged, success=False, context_id=str(given.pk), reflect=False)
    assert canaries.check(staged).is_running
    assert canaries.results_of(fresh(canary))[0].canary_runs == 1


def test_screened_outcomes_halt_it_but_are_not_called_verified(staged, canary):
    screen(traffic(staged, 30), fails=lambda run: run.release == 2)
    halted = canaries.check(staged)
    assert [result.verdict for result in canaries.results_of(halted)] == ["unmeasured", "hurts"]
    assert halted.reason.startswith("Success, as the screen judged it")


@pytest.mark.parametrize(("marked", "status"), [("", "halted"), ("ignored", "running")])
def test_a_problem_that_grows_halts_it_unless_it_is_ignored(staged, canary, marked, status):
    problem = staged.problems.create(title="It is rude", marked=marked)
    screen(traffic(staged, 36), problem, shows=lambda run: run.release == 2)
    assert canaries.check(staged).status == status


def test_a_fix_that_the_canary_confirms_is_fixed_as_measured_while_anyone_has_it(staged, problem):
    promotions.promote(staged, 3, ADMIN, 0.5)
    screen(traffic(staged, 36), problem, shows=lambda run: run.release == 1)
    assert listing.status_of(problem) == "fixing"
    canaries.check(staged)
    for number, status in ((None, "fixed"), (3, "fixed"), (1, "fixing")):
        if number:
            promotions.promote(staged, number, ADMIN)
        found = listing.get_problem(staged, problem.pk)
        assert (found.status, found.is_fix_measured) == (status, True)


def test_a_problem_returns_only_by_runs_that_had_its_fix(staged, problem):
    for run in (*traffic(staged, 2), report(staged, reflect=False)):
        sightings.record(run, "reflector", {problem: [1]})
    assert listing.status_of(problem) == "fixing"
    promotions.promote(staged, 3, ADMIN)
    assert listing.status_of(problem) == "fixed"
    assert not staged.runs.filter(listing.last_fix(fresh(problem)).runs_after()).exists()
    sightings.record(report(staged, reflect=False), "reflector", {problem: [1]})
    assert listing.status_of(problem) == "returned"


def test_a_problem_with_a_fix_in_staging_gets_no_second_one(playbook, team):
    team.set(staged=True)
    team.fail()
    decisions.approve(playbook, [playbook.deltas.get().pk], ADMIN)
    team.fail(serve=True)
    assert "waits to be promoted" in team.problems()[0].note
    assert playbook.deltas.count() == 1


def test_a_page_from_before_the_halt_cannot_promote(staged, canary):
    saw = promotions.describe_state(staged)
    Canary.objects.update(status="halted")
    with pytest.raises(Conflict, match="is halted"):
        promotions.promote(staged, 2, ADMIN, saw=saw)


def test_an_archive_keeps_production_where_it_was(staged):
    outline = formats.read_playbook(archives.write_archive(staged), "support.json")
    copy = catalog.create_playbook("copy", ADMIN)
    restore.restore(copy, outline.archive, "support.json", ADMIN)
    assert (fresh(copy).staged, copy.production, copy.release) == (True, 1, 2)


def test_a_share_that_grows_while_tasks_get_harder_is_not_taken_for_harm():
    chance = np.random.default_rng(1)
    shares = np.repeat([0.05, 0.6], 3000)
    values = (chance.random(6000) < np.repeat([0.9, 0.5], 3000)).astype(float)
    sample = Sample(values, chance.random(6000) < shares, shares)
    verified = compare(sample, sample, {})[0]
    assert verified.canary_rate < verified.production_rate - 0.15
    assert verified.verdict == "unclear"


@pytest.mark.parametrize("op", ["add", "revise", "remove"])
def test_rolling_a_fix_back_reopens_its_problem_and_rolling_forward_fixes_it_again(playbook, op):
    key = add_entry(playbook, "Refund at once.").key
    problem, run = playbook.problems.create(title="It refunds twice"), report(playbook, reflect=False)
    sightings.record(run, "reflector", {problem: [1]})
    fix = propose(playbook, "Refund once.", op=op, targets=[key] * (op != "add"), runs=[run])
    Support.objects.update(problem=problem)
    decisions.approve(playbook, [fix.pk], ADMIN)
    add_entry(playbook, "Say goodbye.")
    for number, status in ((2, "fixed"), (1, "open"), (3, "fixed")):
        releases.rollback(playbook, number, ADMIN)
        assert listing.status_of(problem) == status


def test_a_rollback_in_staging_reopens_a_problem_once_production_lacks_the_fix(staged, problem):
    promotions.promote(staged, 3, ADMIN)
    releases.rollback(staged, 2, ADMIN)
    assert listing.status_of(problem) == "fixed"
    for number, status in ((4, "open"), (3, "fixed"), (2, "open")):
        promotions.promote(staged, number, ADMIN)
        assert listing.status_of(problem) == status
