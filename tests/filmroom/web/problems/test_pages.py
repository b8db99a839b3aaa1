import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext

from playbooks import catalog
from playbooks.models import Delta, Playbook
from playbooks.problems import edits
from playbooks.review import decisions
from tests.fixtures.pages import read_form, signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report
from tests.fixtures.replies import ADVICE, fault, impression, operation, plan

P = "/playbooks/support/"
HTMX = {"HX-Request": "true"}
BLIND = "It refunded an order without looking it up"
STALE_PRICE = fault("The lookup gives <b>stale</b> prices.", cause="tool")
ERROR = {"role": "tool", "name": "refund", "content": "Error: order 7 is locked"}


def select(web, path, selector):
    return BeautifulSoup(web.get(P + path).text, "html.parser").select(selector)


def read(web, path, selector="main"):
    return [" ".join(each.text.split()) for each in select(web, path, selector)]


@pytest.mark.slow
def test_the_list_ranks_by_runs_with_ignored_problems_last_and_can_be_filtered(web, team, playbook):
    for each in [fault(), STALE_PRICE, STALE_PRICE, *[fault("It was rude.", cause="user")] * 3]:
        team.fail(each)
    edits.change(playbook, team.problems()[0].pk, {"status": "ignored"}, ADMIN)
    stale = "The lookup gives <b>stale</b> prices"
    assert read(web, "problems/", ".title") == [stale, BLIND, "It was rude"]
    assert read(web, "problems/", "tbody .tag") == ["open", "fix in review", "ignored"]
    trend = select(web, "problems/", ".spark")[0]["aria-label"]
    assert trend == "2 runs in the last 14 days, 2 of them today"
    assert read(web, "problems/?status=fixing", ".title") == [BLIND]
    assert read(web, "problems/?cause=tool", ".title") == [stale]
    for query in ("cause=tool&status=fixed", "cause=grader", "status=returned"):
        assert read(web, f"problems/?{query}", ".empty h2") == ["No problem matches"]


def test_an_empty_list_says_what_is_lacking(web, playbook, request):
    assert read(web, "problems/", ".empty h2") == ["No runs yet"]
    report(playbook, reflect=False)
    assert "Without a model, only tool errors" in read(web, "problems/")[0]
    request.getfixturevalue("model")
    assert "The screen is off" in read(web, "problems/")[0]
    catalog.configure(playbook, ADMIN, screen=True)
    assert read(web, "problems/", ".notice") == []


def test_a_problem_shows_its_lines_its_fix_and_its_rate_on_both_sides(web, team, playbook):
    run = team.fail(reply="Refunded blindly.")
    page = f"problems/{team.problems()[0].pk}/"
    assert read(web, page, ".moment .message") == ["Agent 1 Refunded blindly."]
    assert select(web, page, ".moment .who")[0]["href"] == f"{P}runs/{run.public_id}/#m1"
    assert read(web, page, "#fix .diff, #fix .primary") == ["Review the fix", ADVICE]
    decisions.approve(playbook, [Delta.objects.get().pk], ADMIN)
    assert "The rate after the fix is unknown" in read(web, page, "#rate")[0]
    later = report(playbook, success=True, serve=True, reflect=False)
    playbook.runs.filter(pk=later.pk).update(is_sampled=True, status="reflected")
    assert read(web, page, ".chart-row[role=row]") == [
        "Before the fix 100% (20.7% to 100%) 1 of 1 run",
        "After the fix 0% (0% to 79.3%) 0 of 1 run",
    ]
    assert "do not show that it has become rarer. Judged by the Reflector" in read(web, page, "#rate")[0]


def test_a_problem_says_why_it_has_no_fix_and_no_rate(web, team, playbook):
    team.set(min_support=2, reflect_on="flagged")
    team.fail(id="not-sampled")
    page = f"problems/{team.problems()[0].pk}/"
    assert "A fix is proposed at 2." in read(web, page, "#fix")[0]
    assert read(web, page, "#rate .tag, #rate a") == ["unknown", "turn on the screen"]
    assert "Nothing is proposed from it yet. It has been found in 1 run." in read(web, "runs/not-sampled/")[0]


def test_a_tools_fault_has_a_brief_to_copy(web, team):
    team.fail(STALE_PRICE, reply="That is $5.")
    page = f"problems/{team.problems()[0].pk}/"
    [brief] = read(web, page, "#fix > .snippet:has([data-copy]) pre")
    assert "[1] agent: That is $5." in brief
    assert brief.endswith(P + page)


def test_a_reviewer_edits_marks_splits_merges_and_comments(web, team, playbook):
    team.set(min_support=9)
    runs = [team.fail().public_id for _ in range(3)]
    page = f"problems/{team.problems()[0].pk}/"
    shown = read_form(web.get(P + page).text, f"{P}{page}save/", "#edit-problem")
    for status in ("fixed", "open", "ignored"):
        web.post(f"{P}{page}save/", {"status": status})
        assert team.problems()[0].status == status
    web.post(f"{P}{page}save/", shown | {"title": "Blind refunds", "cause": "policy"})
    [problem] = team.problems()
    assert (problem.title, problem.status, problem.edited) == ("Blind refunds", "ignored", ["title", "cause"])

    untitled = web.post(f"{P}{page}split/", {"runs": runs[0]}, headers=HTMX)
    assert untitled.text == "A problem needs a title."
    other = web.post(f"{P}{page}split/", {"runs": runs[0], "title": "Other"})["Location"]
    web.post(f"{P}{page}take-out/", {"runs": runs[1]})
    web.post(f"{other}comment/", {"text": "Ask <legal>."})
    assert [each.run_count for each in team.problems()] == [1, 1]
    assert read(web, f"problems/merge/choose/?problems={problem.pk}", ".choices label") == ["Other 1 run"]
    web.post(f"{P}problems/merge/", {"problems": team.problems()[1].pk, "into": problem.pk})
    assert (web.get(other)["Location"], read(web, page, "#comments .prose")) == (P + page, ["Ask <legal>."])

    late = web.post(f"{other}save/", {"status": "fixed"}, headers=HTMX)
    assert (late.status_code, team.problems()[0].status) == (409, "ignored")
    assert "was merged into “Blind refunds”" in late.text


def test_a_viewer_is_offered_no_change(team, playbook):
    team.fail()
    viewer = signed_in("vi", "viewer", playbook)
    for page in ("problems/", f"problems/{team.problems()[0].pk}/"):
        assert BLIND in read(viewer, page)[0]
        assert select(viewer, page, "main :is([hx-post], [type=checkbox])") == []


def test_the_inbox_card_leads_with_the_problem_and_tells_of_an_amendment(web, team, model):
    team.fail(reply="Refunded blindly.")
    model.script("curator", plan(operation("amend", "Look up every order.", targets=["P1"])))
    team.fail(reply="Refunded unseen.")
    lines = ["agent: Refunded unseen.", "agent: Refunded blindly."]
    assert read(web, "inbox/", "#problem a") == [BLIND, "2 runs in all", *lines]
    sent = {"action": "approve", "deltas": f"{Delta.objects.get().pk}:1"}
    late = web.post(f"{P}inbox/decide/", sent, headers=HTMX)
    assert "was reworded by the Curator after you saw it" in late.text
    assert Delta.objects.get().status == "pending"


def test_a_runs_page_shows_its_faults_and_its_entry_counts_being_ignored(web, team, playbook):
    entry = add_entry(playbook, "Check the order first.")
    faults = [fault(ignored_entry=entry.key), fault("It was rude.", ignored_entry=entry.key)]
    team.fail(*faults, serve=True, id="one", task="Refund the kettle")
    report(playbook, serve=True, reflect=False)
    assert read(web, "runs/one/", "#problems .clamp") == [BLIND, "It was rude"]
    told = f"Fault {BLIND}. Cause: the agent high confidence Line 1 The agent had the entry"
    assert told in read(web, "runs/one/")[0]
    assert "Check the order first" in read(web, "runs/one/", "p > a")
    assert read(web, f"entries/{entry.key}/", "#ignored a") == ["1 run", "Refund the kettle"]
    for query in (f"entry={entry.key}&verdict=ignored", f"problem={team.problems()[0].pk}"):
        assert read(web, f"runs/?{query}", ".task a") == ["Refund the kettle"]


def test_a_screened_run_shows_what_was_said_and_why_it_was_skipped(web, team, model, playbook):
    team.set(screen=True, reflections_per_day=0)
    model.always("screen", impression(10))
    report(fresh(playbook), id="calm", messages=[ERROR, {"role": "assistant", "content": "Done."}])
    team.learn()
    [said] = read(web, "runs/calm/", "#problems")
    assert "The screen thinks that it went well. It refunded." in said
    assert "chance of failure at 10%. Noticed without a model: a tool gave an error." in said
    [reason] = select(web, "runs/", "[data-label=reflection] span")
    assert reason["title"] == playbook.runs.get().error != ""


def test_the_screens_title_outlasts_a_new_turn(team, model, playbook):
    team.set(screen=True, reflect_on="flagged")
    model.always("screen", impression(10))
    run = report(fresh(playbook), id="turn-1", conversation="chat")
    team.learn()
    report(playbook, "And order 8", id="turn-2", conversation="chat")
    assert (fresh(run).title, run.message_count) == ("A refund", 4)


@pytest.mark.parametrize("path", ["problems/", "problems/{0}/", "inbox/?delta={1}"])
def test_a_page_costs_the_same_queries_for_more_problems_and_runs(web, team, path):
    def queries():
        page = path.format(team.problems()[0].pk, Delta.objects.earliest("pk").pk)
        web.get(P + page)
        with CaptureQueriesContext(connection) as captured:
            assert web.get(P + page).status_code == 200
        return len(captured)

    team.fail()
    few = queries()
    for each in ("a", "b"):
        team.fail(fault(), fault(f"Tool {each} broke.", cause="tool"))
    assert queries() == few


def test_the_settings_are_saved_and_show_todays_use(web, team, playbook):
    team.set(reflections_per_day=50)
    team.fail()
    shown = read_form(web.get(P + "settings/").text, P + "settings/save/", "#card-problems")
    wanted = catalog.SUGGESTED | {"success_means": "The refund is right."}
    assert "Used today (UTC): 1 of 200." in web.post(P + "settings/save/", shown | wanted).text
    assert {name: getattr(fresh(playbook), name) for name in wanted} == wanted


def test_a_new_playbook_gets_the_suggested_settings_only_if_the_form_asks(web):
    form = read_form(web.get("/").text, "/new/")
    web.post("/new/", form | {"name": "Live", "success_means": "Nobody is misled."})
    web.post("/new/", {"name": "Plain"})
    rows = Playbook.objects.filter(slug__in=["live", "plain"]).order_by("slug")
    assert list(rows.values_list("success_means", *catalog.SUGGESTED)) == [
        ("Nobody is misled.", True, "flagged", 200, 2),
        ("", False, "all", None, 1),
    ]


def test_the_notice_of_waiting_work_covers_the_screens_model(web, model, playbook, settings):
    settings.OPENAI_BASE_URL = settings.OPENAI_API_KEY = ""
    catalog.configure(playbook, ADMIN, models={"screen": "openai:small"})
    assert read(web, "problems/", ".banner") == []
    catalog.configure(playbook, ADMIN, screen=True)
    assert "to use openai:small" in read(web, "problems/", ".banner")[0]
