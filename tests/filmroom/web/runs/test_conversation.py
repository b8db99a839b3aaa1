from datetime import UTC, datetime, timedelta

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from filmroom.web.runs import conversation
from playbooks.models import Reflection
from playbooks.traces.messages import normalise_messages
from playbooks.traces.trace import Usage
from tests.fixtures.pages import assert_accessible
from tests.fixtures.playbooks import report

RUNS = "/playbooks/support/runs/"
NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)


def said(role, content):
    return {"role": role, "content": content}


def calls(*ids):
    made = [{"id": each, "name": "find_order", "arguments": {"order": each}} for each in ids]
    return {"role": "assistant", "tool_calls": made}


def result(call_id, content):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


def store(playbook, *messages, **fields):
    return report(playbook, messages=normalise_messages(list(messages)), id="r", reflect=False, **fields)


def long_run(playbook, rounds):
    steps = ([said("user", f"Ask {n}"), calls("a"), result("a", f"Found {n}")] for n in range(rounds))
    return store(playbook, *(message for step in steps for message in step))


def blame(run, line):
    reflection = Reflection.objects.create(run=run, version=run.version, diagnosis="Careless.")
    reflection.findings.create(mistake="It <b>guessed</b>.", message=line, state="done")


def read(web, path):
    return BeautifulSoup(web.get(RUNS + path, follow=True).text, "html.parser")


def words(element):
    return " ".join(element.text.split())


def lines(page):
    return [int(each["id"][1:]) for each in page.select("#lines [id]")]


def test_speakers_are_named_and_each_call_holds_its_own_result(web, playbook):
    answers = [result("b", "Error: locked"), result("a", '{"total": 7}')]
    store(playbook, said("user", "Hi"), calls("a", "b"), *answers, said("assistant", "It is **7** <i>."))
    page = read(web, "r/")
    assert [each.text for each in page.select(".who b")] == ["User", "Agent", "Agent"]
    assert [(each["id"], words(each.summary)) for each in page.select("#m1 .call")] == [
        ("m3", "find_order order: a → total: 7"),
        ("m2", "find_order order: b error Error: locked"),
    ]
    assert (page.select_one("#m4 strong").text, page.select("#m4 i")) == ("7", [])
    assert sorted(box["value"] for box in page.select("[name=lines]")) == list("01234")


def test_a_result_that_came_late_keeps_its_place(web, playbook):
    store(playbook, calls("a"), said("user", "Stop!"), result("a", "Refunded"))
    assert [each["id"] for each in read(web, "r/").select(".message")] == ["m0", "m1", "m2"]


@pytest.mark.parametrize("line", [0, 1, 2])
def test_the_decisive_message_is_marked(web, playbook, line):
    blame(long_run(playbook, 1), line)
    page = read(web, "r/")
    assert [each.span.text for each in page.select(".mark")] == ["It <b>guessed</b>."]
    assert page.select_one(".mark").find_parent(class_="message")["id"] == f"m{min(line, 1)}"
    assert page.select_one("[data-key=w]")["href"] == f"#m{line}"


def test_a_problem_that_no_model_found_is_not_called_a_models_judgement(web, playbook):
    failing = normalise_messages([said("user", "Hi"), calls("a"), result("a", "Error: it is locked")])
    for name in ("q", "r"):
        report(playbook, messages=failing, id=name, success=False, reflect=False)
    mark = words(read(web, "r/").select_one(".mark"))
    assert mark == "A known problem shows here: find_order: Error: it is locked"


def test_each_turn_shows_its_time_and_cost(web, playbook):
    messages = [
        said("user", "Hi"),
        said("assistant", "Hello"),
        said("user", "Bye"),
        said("assistant", "Ciao"),
    ]
    for number in (1, 2):
        spent = {"started_at": NOON + timedelta(minutes=number), "usage": Usage(cost=number, seconds=3)}
        report(playbook, messages=messages[: 2 * number], id=f"t{number}", conversation="c", **spent)
    page = read(web, "c/")
    assert [(words(each), each.find_next(class_="message")["id"]) for each in page.select(".turn")] == [
        ("Turn 1 · 1 Mar, 12:01:00 UTC · took 3 s · $1.00", "m0"),
        ("Turn 2 · 1 Mar, 12:02:00 UTC · took 3 s · $2.00", "m2"),
    ]
    assert "cost $3.00" in words(page.find(id="summary"))


@pytest.mark.parametrize(("limit", "most"), [("PAGE_MESSAGES", 5), ("PAGE_CHARACTERS", 500)])
def test_the_pages_of_a_long_run_hold_every_line_once(web, playbook, monkeypatch, limit, most):
    monkeypatch.setattr(conversation, limit, most)
    long_run(playbook, 6)
    pages = [read(web, "r/")]
    while later := pages[-1].select_one(".later"):
        pages.append(read(web, f"r/{later['href']}"))
    assert len(pages) > 2
    assert [line for page in pages for line in lines(page)] == list(range(18))
    assert lines(read(web, f"r/{pages[2].select_one('.earlier')['href']}")) == lines(pages[1])
    assert lines(read(web, "r/?line=999")) == lines(pages[-1])


@pytest.mark.slow
def test_a_run_of_5000_messages_is_a_small_page(web, playbook):
    long_run(playbook, 1667)
    assert len(web.get(f"{RUNS}r/").content) < 300_000


def test_next_and_previous_keep_to_the_lists_filters(web, playbook):
    for name, success in zip("abcd", (False, True, False, False), strict=True):
        report(playbook, f"Refund {name}", id=name, success=success, started_at=NOON)
    query = "?q=refund&outcome=failure"
    assert read(web, query).select_one(".task a")["href"] == f"{RUNS}d/{query}"
    for start, go, end in [
        ("c", "next", "a"),
        ("a", "previous", "c"),
        ("b", "next", "a"),
        ("a", "next", "a"),
    ]:
        assert web.get(f"{RUNS}{start}/{query}&go={go}").url == f"{RUNS}{end}/{query}"
    assert "This is the first run in the list." in read(web, f"d/{query}&go=previous").text
    form = read(web, f"c/{query}").select_one("#outcome form")
    assert web.post(form["action"], {"success": "yes"}).url == f"{RUNS}c/{query}"


def test_the_filters_tell_a_failed_agent_from_a_failed_reflection(web, playbook):
    page = read(web, "?status=failed&outcome=failure")
    assert [each.text for each in page.select("[selected]")] == [
        "The agent failed",
        "Reflection hit an error",
    ]


def test_links_and_keys_reach_any_line_and_the_next_run(visit, playbook, monkeypatch):
    monkeypatch.setattr(conversation, "PAGE_MESSAGES", 6)
    report(playbook, "An older task")
    blame(long_run(playbook, 8), 1)
    page = visit(f"{RUNS}r/#m14")
    expect(page.locator("#m14 pre").last).to_be_visible()
    page.get_by_label("Tick line 14").check()
    page.get_by_text("Show earlier messages").click()
    page.get_by_text("Show later messages").click()
    expect(page.locator("#lines [id]")).to_have_count(18)
    expect(page.get_by_label("Tick line 14")).to_be_checked()
    page.keyboard.press("w")
    expect(page.locator("#m1 .mark")).to_be_in_viewport()
    assert_accessible(page)
    page.keyboard.press("j")
    expect(page.locator("h1")).to_have_text("An older task")
