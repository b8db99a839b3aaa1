"""What people decide about problems must hold through merges, later readings and erasures."""

from agents import erase
from playbooks.models import Delta, Problem
from playbooks.problems import edits, sightings
from playbooks.review import decisions
from tests.fixtures.playbooks import ADMIN, fresh, report
from tests.fixtures.replies import fault

RUDE, SLOW = fault("It was rude."), fault("It was slow.")


def test_marking_a_problem_fixed_holds_while_an_older_delta_waits(team, playbook):
    team.fail()
    [problem] = team.problems()
    assert edits.change(playbook, problem.pk, {"status": "fixed"}, ADMIN).status == "fixed"
    assert edits.change(playbook, problem.pk, {"status": "open"}, ADMIN).status == "fixing"


def test_merging_later_runs_into_a_fixed_problem_reopens_it(team, playbook):
    team.fail()
    decisions.approve(playbook, [Delta.objects.get().pk], ADMIN)
    team.fail(fault("It was rude.", cause="policy"), serve=True)
    fixed, later = team.problems()
    assert edits.merge(playbook, fixed.pk, [later.pk], ADMIN).status == "returned"


def test_a_run_that_was_split_off_stays_out_when_its_old_problem_is_merged(team, playbook):
    team.set(min_support=9)
    run = team.fail(RUDE)
    team.fail(RUDE)
    team.fail(SLOW)
    rude, slow = team.problems()
    own = edits.split(playbook, rude.pk, [run], "Its own thing", ADMIN)
    edits.merge(playbook, slow.pk, [rude.pk], ADMIN)
    assert sightings.destination(run, slow) == own


def test_a_run_that_a_merge_brings_back_stays_at_its_next_reading(team, playbook):
    team.set(min_support=9)
    run = team.fail(RUDE, SLOW)
    team.fail(RUDE)
    rude, slow = team.problems()
    edits.remove_runs(playbook, rude.pk, [run], ADMIN)
    edits.merge(playbook, rude.pk, [slow.pk], ADMIN)
    assert sightings.destination(run, rude) == rude


def test_erasing_the_last_run_leaves_only_what_people_wrote(team, playbook):
    team.set(min_support=9)
    run = team.fail(fault("It told Maria off."), fault("It kept Maria waiting."))
    kept, part = team.problems()
    edits.merge(playbook, kept.pk, [part.pk], ADMIN)
    edits.change(playbook, kept.pk, {"title": "Bad manners"}, ADMIN)
    erase.erase_run(run, ADMIN)
    assert fresh(kept).title == "Bad manners"
    assert "Maria" not in str(list(Problem.objects.values()))


def test_an_ignored_error_gets_its_title_back_when_it_recurs_after_an_erasure(team, playbook):
    messages = [{"role": "tool", "name": "refund", "content": "Error: the till is closed"}]
    run = report(playbook, messages=messages, reflect=False)
    problem = Problem.objects.get()
    edits.change(playbook, problem.pk, {"status": "ignored"}, ADMIN)
    erase.erase_run(run, ADMIN)
    assert "till" not in fresh(problem).title
    for _ in range(2):
        report(playbook, messages=messages, reflect=False)
    assert [(p.title, p.status) for p in team.problems()] == [
        ("refund: Error: the till is closed", "ignored")
    ]
