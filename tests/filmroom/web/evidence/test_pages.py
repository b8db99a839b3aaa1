import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.jobs import measurements
from filmroom.web.pages import url
from playbooks import catalog
from playbooks.insight import placements, summary
from playbooks.review import decisions
from playbooks.runs import evidence
from tests.fixtures.pages import signed_in
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, propose, report


def read(client, path):
    response = client.get(path)
    assert response.status_code == 200
    return BeautifulSoup(response.content, "html.parser")


def words(element):
    return " ".join(element.get_text(" ").split())


def judged(playbook, entry, verdict, task="Refund order 7", **fields):
    run = report(playbook, task, serve=True, **fields)
    evidence.record_verdicts(run, {entry.key: (verdict, f"It was {verdict} here.")})
    return run


def keys(section):
    return [link.text for link in section(class_="key")]


@pytest.mark.parametrize("name", ["evidence", "evidence-map", "evidence-effects"])
def test_an_empty_playbook_and_odd_parameters_still_give_a_page(playbook, web, name):
    assert read(web, url(name, playbook, days="-1", order="x", measure="y", verdict="z", page="w", q="\0")).h1


def test_the_four_lists(playbook, web):
    good, bad, idle = (add_entry(playbook, text) for text in ("Check it.", "Guess it.", "Greet them."))
    judged(playbook, good, "helpful", cited=[good.key])
    judged(playbook, bad, "harmful", cited=[bad.key])
    unused = add_entry(playbook, "Added later.")
    page = read(web, url("evidence", playbook))
    lists = [keys(page.find(id=name)) for name in ("helpful", "harmful", "unused", "uncited")]
    assert lists == [[good.key], [bad.key], [unused.key], [idle.key]]
    assert f"About {2 * fresh(idle).revision.tokens} tokens" in words(page.find(id="uncited"))
    assert web.get(url("evidence-list", playbook, "best")).status_code == 404


def test_a_measurement_outranks_the_reflector(playbook, web):
    liked, doubted, proven = (add_entry(playbook, text) for text in ("One.", "Two.", "Three."))
    for entry in (liked, doubted):
        judged(playbook, entry, "helpful")
    playbook.entries.filter(pk=doubted.pk).update(effect_verdict="hurts")
    playbook.entries.filter(pk=proven.pk).update(effect_verdict="helps")
    page = read(web, url("evidence", playbook))
    assert keys(page.find(id="helpful")) == [proven.key, liked.key]
    assert keys(page.find(id="harmful")) == [doubted.key]


def test_unreported_citations_are_unknown_and_a_success_rate_is_no_effect(playbook, web):
    add_entry(playbook, "Check it.")
    report(playbook, serve=True, success=True)
    page = read(web, url("evidence", playbook))
    assert "Unknown: no run has said what it cited" in words(page.find(id="uncited"))
    assert "This is not the entry’s effect" in words(page.find(id="heat"))
    assert page.find(id="effects").svg is None


def test_a_cell_opens_exactly_its_runs(playbook, web):
    entry = add_entry(playbook, "Check it.")
    tag = "R&D <b>退款</b>"
    judged(playbook, entry, "harmful", "Task in the cell", tags=[tag])
    judged(playbook, entry, "helpful", "Task that it helped", tags=[tag])
    judged(playbook, entry, "neutral", "Task that it left alone", tags=[tag])
    judged(playbook, entry, "harmful", "Task in another group", tags=["other"])
    withheld = report(playbook, "Task without the entry", serve=True, tags=[tag])
    withheld.evidence.update(served=False, withheld=True)
    page = read(web, url("evidence", playbook))
    assert page.find(id="heat").find("a", string=tag)
    row = page.find(id="heat").tbody.tr
    assert row.th.a.text == "Check it"
    opened = {link.text: read(web, link["href"]) for link in row.td("a")}
    assert {
        figure: [link.text for link in listed.select(".task a")] for figure, listed in opened.items()
    } == {
        "+1": ["Task that it helped"],
        "−1": ["Task in the cell"],
    }
    said = words(opened["−1"].main)
    assert "Judged harmful: Check it" in said and "The Reflector: It was harmful here." in said


def test_a_group_of_like_tasks_goes_by_a_typical_tasks_title_on_every_page(playbook, web):
    entry = add_entry(playbook, "Check it.")
    for thing in ("garden chair", "lamp", "lamp", "lamp", "lamp"):  # The first is not the typical one.
        judged(playbook, entry, "helpful", f"Please refund my broken {thing}")
    placements.group_tasks(playbook)
    name = "Like “Please refund my broken lamp”"
    column = read(web, url("evidence-map", playbook)).select_one(".heat-map thead a")
    assert column.text == name
    assert f"Tasks: {name}" in words(read(web, column["href"]).main)
    assert read(web, url("entry", playbook, entry.key)).find("a", string=name)


def test_an_entry_shows_the_runs_of_those_merged_into_it(playbook, web):
    kept, gone = add_entry(playbook, "Check it."), add_entry(playbook, "Look it up.")
    judged(playbook, gone, "harmful", "Cancel order 9")
    merge = propose(playbook, "Look it up and check it.", op="merge", targets=[kept.key, gone.key])
    decisions.approve(playbook, [merge.pk], ADMIN)
    hurt = read(web, url("entry", playbook, kept.key)).find(id="verdict-harmful")
    assert all(part in words(hurt) for part in ("Cancel order 9", "It was harmful here.", f"as {gone.key}"))
    web.post(hurt.form["action"], {"run": hurt.find("input", {"name": "run"})["value"], "verdict": "helpful"})
    assert (fresh(kept).helpful, kept.harmful) == (1, 0)


def test_stored_figures_rank_as_live_ones_do_and_leave_out_removed_entries(playbook, web, monkeypatch):
    bad, good, idle, doomed = (add_entry(playbook, text) for text in ("Guess.", "Check.", "Greet.", "Bow."))
    for entry, verdict in ((good, "helpful"), (good, "helpful"), (bad, "harmful")):
        judged(playbook, entry, verdict, cited=[entry.key], tags=["refunds"])
    measurements.summarise(playbook)
    decisions.approve(playbook, [propose(playbook, None, op="remove", targets=[doomed.key]).pk], ADMIN)

    def shown():
        asked = [{"order": order} for order in ("judged", "harmful", "helpful", "used")] + [{"q": "greet."}]
        maps = [read(web, url("evidence-map", playbook, **query)).table for query in asked]
        uncited = read(web, url("evidence-list", playbook, "uncited")).main
        return [words(table) for table in maps], keys(uncited), uncited.strong.text

    live = shown()
    monkeypatch.setattr(summary, "LIVE_RUNS", 1)
    assert "when upkeep summed them" in words(read(web, url("evidence", playbook)))
    assert shown() == live
    assert live[0][0].index("Check") < live[0][0].index("Guess")
    assert live[0][1].index("Guess") < live[0][1].index("Check")
    assert live[1] == [idle.key]


def test_viewers_only_look_and_outsiders_see_nothing(playbook):
    entry = add_entry(playbook, "Check it.")
    run = judged(playbook, entry, "helpful")
    viewer = signed_in("vi", "viewer")
    outsider = signed_in("out", "reviewer", catalog.create_playbook("elsewhere", ADMIN))
    for path in (
        url("evidence", playbook),
        url("playbook", playbook),
        url("entry-evidence", playbook, entry.key),
    ):
        assert read(viewer, path).main.find("form", method="post", action=lambda a: "overrule" in a) is None
        assert outsider.get(path).status_code in (403, 404)
    assert viewer.post(url("upkeep", playbook)).status_code == 403
    overruling = {"run": run.public_id, "verdict": "harmful"}
    assert viewer.post(url("entry-overrule", playbook, entry.key), overruling).status_code == 403


def test_pages_cost_the_same_queries_for_one_row_and_many(playbook, web):
    def grow(number):
        entry = add_entry(playbook, f"Lesson {number}.")
        judged(playbook, entry, "helpful", success=True, tags=[f"tag {number}"], cited=[])
        judged(playbook, playbook.entries.earliest("pk"), "helpful")
        report(playbook, serve=True)
        return entry

    def cost():
        with CaptureQueriesContext(connection) as queries:
            for path in (url("evidence", playbook), url("entry", playbook, key)):
                read(web, path)
        return len(queries)

    key = grow(0).key
    cost()  # The first visit fills caches.
    few = cost()
    for number in range(1, 7):
        grow(number)
    assert cost() == few
