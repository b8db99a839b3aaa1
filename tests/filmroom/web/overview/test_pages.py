from datetime import timedelta

import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone
from playwright.sync_api import expect

from agents.jobs import measurements
from agents.models import ModelCall
from filmroom.web.pages import url
from playbooks import catalog
from playbooks.insight import totals
from playbooks.models import Job, Playbook, Run, Sighting
from playbooks.rollout import canaries, promotions
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose
from tests.fixtures.rollouts import traffic


def read(client, path):
    response = client.get(path)
    assert response.status_code == 200
    return BeautifulSoup(response.content, "html.parser")


def words(element):
    return " ".join(element.get_text(" ").split())


def said(client, playbook, part, **query):
    return words(read(client, url("playbook", playbook, **query)).find(id=part))


def runs(playbook, count, days_ago, success=None, source="check", **fields):
    first, then = Run.objects.count(), timezone.now() - timedelta(days_ago)
    fields |= {"success": success, "source": "" if success is None else source, "status": "skipped"}
    return Run.objects.bulk_create(
        Run(playbook=playbook, public_id=f"r{first + n}", started_at=then, created_at=then, **fields)
        for n in range(count)
    )


def problem(playbook, title, shown_by, **fields):
    made = playbook.problems.create(title=title, run_count=len(shown_by), **fields)
    Sighting.objects.bulk_create(Sighting(problem=made, run=run) for run in shown_by)
    return made


def test_an_empty_playbook_asks_the_four_questions_and_leads_to_connecting(playbook, web):
    page = read(web, url("playbook", playbook, days="-1"))
    assert [words(each) for each in page.select(".answer .verdict")] == [
        *("No runs yet", "No outcomes yet", "No release yet", "Not reported", "Nothing")
    ]
    assert page.find("a", string="Connect an agent")["href"] == url("connect", playbook)


def test_the_dashboards_address_opens_the_overview(playbook, web):
    assert web.get(url("dashboard", playbook, days=7)).url == url("playbook", playbook, days=7)


def test_problems_rank_by_the_periods_runs_with_fixed_ones_last(playbook, web):
    old, new = runs(playbook, 9, 40), runs(playbook, 5, 1)
    problem(playbook, "Mostly past", old + new[:1], cause="tool")
    problem(playbook, "Current", new[:2], cause="agent")
    problem(playbook, "Mended", new, marked="fixed", marked_at=timezone.now())
    problem(playbook, "Unwanted", new, marked="ignored", marked_at=timezone.now())
    page = read(web, url("playbook", playbook)).find(id="problems")
    assert words(page.find(class_="verdict")) == "2 problems to fix 1 fixed judged by a model"
    rows = [(row.a.text, words(row.find(class_="figure"))) for row in page("li")]
    assert rows == [("Current", "2 runs"), ("Mostly past", "1 run"), ("Mended", "5 runs")]
    assert words(read(web, url("playbook", playbook, days="all")).select_one(".ranked a")) == "Mostly past"


@pytest.mark.parametrize(
    ("earlier", "later", "days_apart", "verdict"),
    [
        ((20, 20), (38, 2), 10, "Yes, more runs succeed"),
        ((38, 2), (20, 20), 10, "No, fewer runs succeed"),
        ((20, 20), (26, 14), 10, "No clear change"),
        ((0, 19), (40, 0), 10, "Too early to say"),
        ((20, 20), (38, 2), 0.01, "Too early to say"),
    ],
)
def test_a_trend_is_named_only_when_it_is_clear(playbook, web, earlier, later, days_apart, verdict):
    for (successes, failures), days in ((earlier, 1 + days_apart), (later, 1)):
        runs(playbook, successes, days, True)
        runs(playbook, failures, days, False)
    assert f"{verdict} counted" in said(web, playbook, "success")


def test_a_models_outcomes_are_used_only_apart_and_say_so(playbook, web):
    runs(playbook, 30, 9, False, "model")
    runs(playbook, 30, 1, True, "model")
    runs(playbook, 2, 1, False)
    runs(playbook, 1, 1)
    page = read(web, url("playbook", playbook))
    assert "succeed judged by a model 100% of 30 runs" in words(page.find(id="success"))
    assert "2 verified , 60 judged by a model , 1 unknown" in words(page.find(id="coverage"))
    assert web.get(page.find("a", string="2 verified")["href"]).context["page"].paginator.count == 2


@pytest.mark.parametrize(("judged_days", "is_drawn"), [(1, False), (4, True)])
def test_a_stray_day_of_a_models_outcomes_is_not_drawn(playbook, web, judged_days, is_drawn):
    for day in range(1, 9):
        runs(playbook, 10, day, True)
        runs(playbook, 10 if day <= judged_days else 1, day, False, "model")
    assert ("Judged by a model" in words(read(web, url("playbook", playbook)).figure)) == is_drawn


def test_old_traces_open_on_all_time(playbook, web):
    runs(playbook, 3, 400, False)
    assert "3 runs in all" in said(web, playbook, "period")
    assert "3 runs failed" in said(web, playbook, "problems")
    assert "No runs in this period" in said(web, playbook, "problems", days=30)


def test_costs_count_only_the_runs_that_gave_one_and_this_playbooks_calls(playbook, web):
    runs(playbook, 2, 1, cost=0.25, input_tokens=900, output_tokens=100, seconds=3)
    runs(playbook, 3, 1)
    runs(playbook, 1, 40, cost=7)
    copy, other = Playbook.objects.create(slug="copy", parent=playbook), catalog.create_playbook("x", ADMIN)
    for payer, cost in ((playbook, 1.5), (copy, 1), (playbook, None), (other, 9)):
        ModelCall.objects.create(playbook=payer, role="reflector", cost=cost, input_tokens=10)
    assert said(web, playbook, "agent-cost") == (
        "Your agent $0.50 counted $0.25 a run Tokens a run 1,000 Seconds a run 3.0 "
        "Only 2 of 5 runs gave a cost."
    )
    assert said(web, playbook, "spend") == (
        "Filmroom $2.50 estimated $0.50 a run Reading runs closely $2.50 No price is known for 1 call."
    )


def test_the_calls_of_a_replay_are_one_line_in_plain_words(playbook, web):
    for role in ("replay_with", "replay_without", "replay_judge", "grouper"):
        ModelCall.objects.create(playbook=playbook, role=role, cost=1)
    runs(playbook, 1, 1)
    assert said(web, playbook, "spend").endswith("Trying fixes $3.00 Grouping problems $1.00")


def test_stored_totals_give_the_same_answers_and_say_so(playbook, web, monkeypatch):
    monkeypatch.setattr(totals, "LIVE_ROWS", 0)
    runs(playbook, 20, 9, True, cost=0.5, input_tokens=5, output_tokens=1)
    runs(playbook, 20, 5, False, cost=0.25)
    live = read(web, url("playbook", playbook))
    measurements.store_totals(playbook)
    stored = read(web, url("playbook", playbook))
    assert words(stored.find(class_="answers")) == words(live.find(class_="answers"))
    assert ["Upkeep summed what came" in words(page) for page in (live, stored)] == [False, True]


def test_the_last_release_says_what_it_changed_and_who_gets_it(staged, web):
    assert "Release 2 in staging only" in said(web, staged, "release")
    assert "added Refund without asking No run has reported" in said(web, staged, "release")
    promotions.promote(staged, 2, ADMIN, 0.5)
    traffic(staged, 24, lambda release: release == 2)
    canaries.check(fresh(staged))
    assert "50% of conversations" in said(web, staged, "release")
    assert "Verified success 100% with it, 0% without measured" in said(web, staged, "release")


def test_only_what_a_role_can_act_on_waits_for_it(staged, web):
    propose(staged, "Waiting.")
    Run.objects.filter(pk=runs(staged, 1, 1)[0].pk).update(status="failed")

    def waiting(client):
        return [each.text for each in read(client, url("playbook", staged)).select("#waiting strong")]

    reviewers = ["Review 1 proposed change", "1 run could not be read"]
    assert waiting(web) == [*reviewers, "Promote release 2"]
    assert waiting(signed_in("rui", "reviewer")) == reviewers
    assert waiting(signed_in("vic", "viewer")) == []


def test_the_overview_costs_the_same_queries_for_more_of_everything(playbook, web):
    def grow(number):
        shown_by = runs(playbook, 20, 2 * number + 1, True, cost=1) + runs(playbook, 20, 0, False)
        problem(playbook, f"Problem {number}", shown_by)
        add_entry(playbook, f"Lesson {number}.")
        propose(playbook, f"Waiting {number}.")
        ModelCall.objects.create(playbook=playbook, role=f"role{number}", cost=1)

    def cost():
        with CaptureQueriesContext(connection) as queries:
            read(web, url("playbook", playbook))
        return len(queries)

    grow(2)
    few = cost()
    for number in range(3, 10):
        grow(number)
    assert cost() == few


def test_housekeeping_has_the_queues_age_and_the_failed_jobs(playbook, web):
    waiting = propose(playbook, "Waiting.")
    playbook.deltas.filter(pk=waiting.pk).update(created_at=timezone.now() - timedelta(8))
    Job.objects.create(playbook=playbook, kind="upkeep", status="failed", error="The key was refused.")
    page = read(web, url("housekeeping", playbook))
    assert "3 to 7 days 0 Over a week 1" in words(page.find(id="queue"))
    assert "The key was refused." in words(page.find(id="failures"))


def test_the_overview_is_accessible_and_its_chart_opens_as_a_table(visit, staged):
    problem(staged, "Refunds twice", runs(staged, 20, 9, False) + runs(staged, 20, 1, True))
    page = visit(url("playbook", staged))
    chart = page.locator("#success")
    chart.get_by_text("Show as a table").click()
    expect(chart.get_by_role("table")).to_contain_text("Release 2")
    assert_accessible(page)
