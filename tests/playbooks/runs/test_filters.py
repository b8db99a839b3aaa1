"""The page and the API narrow the list of runs alike."""

import json
from importlib import import_module

import pytest
from bs4 import BeautifulSoup
from django.apps import apps
from django.db import connection

from filmroom.web.pages import url
from playbooks.models import Transcript
from playbooks.runs.filters import filter_runs
from playbooks.runs.ingest import ingest_file
from playbooks.traces.trace import read_time
from tests.fixtures.playbooks import ADMIN, add_entry, fresh, report

CALL = {"name": "cancel_reservation", "arguments": json.dumps({"city": "Zürich", "code": "ZFA04Y"})}
CANCELLED = [
    {"role": "user", "content": "Hi"},
    {"role": "assistant", "content": "Hello!"},
    {"role": "user", "content": "I cannot fly on Monday"},
    {"role": "assistant", "content": "", "tool_calls": [{"id": "1", "type": "function", "function": CALL}]},
]


@pytest.fixture
def runs(playbook):
    """They arrive in another order than they happened."""
    add_entry(playbook, "Check the order.")
    report(playbook, id="b", success=True, serve=True, tags=["vip"], started_at=read_time("2025-03-02T23:30"))
    report(playbook, "Hi", id="c", messages=CANCELLED, user="u/7", started_at=read_time("2025-03-03T00:00"))
    report(playbook, id="a", success=False, tags=["vip"], started_at=read_time("2025-03-01T08:00"))


@pytest.mark.usefixtures("runs")
def test_the_page_and_the_api_find_the_same_runs(playbook, api, web):
    expected = {
        "": "cba",
        "q=cancel_reservation": "c",
        "q=zurich+zfa04y": "c",
        "q=refund&tag=vip&outcome=failure": "a",
        "q=%25": "",
        "tag=vip": "ba",
        "release=1": "b",
        "release=0": "",
        "user=u%2F7": "c",
        "outcome=none": "c",
        "since=2025-03-02": "cb",
        "until=2025-03-02": "ba",
        "until=9999-12-31": "cba",
        "since=2025-03-02T00:00:00Z&until=2025-03-03T01:45:00+02:00": "b",
    }
    for query, ids in expected.items():
        answer = api.get(f"runs?{query}")
        page = BeautifulSoup(web.get(f"{url('runs', playbook)}?{query}").content, "html.parser")
        assert ("".join(run["id"] for run in answer["items"]), answer["count"]) == (ids, len(ids)), query
        assert "".join(box["value"] for box in page.select("input[name=runs]")) == ids, query


@pytest.mark.parametrize("name", ["since", "until", "release", "outcome"])
def test_a_filter_that_cannot_be_read_is_named(api, name):
    assert name in api.get(f"runs?{name}=soon", expect=422)["detail"]


@pytest.mark.usefixtures("runs")
def test_the_pages_show_a_runs_title_and_details(playbook, web):
    playbook.runs.update(input_tokens=12_000, cost=0.25, seconds=19.5, agent_version="<b>2.1")
    Transcript.objects.update(tools=[{"name": "cancel_reservation", "description": "Cancels it."}])
    page = BeautifulSoup(web.get(url("run", playbook, "c")).content, "html.parser")
    assert page.h1.text == "I cannot fly on Monday"
    shown = [cell.text for cell in page.select("#details dd")]
    assert [shown[1], *shown[3:]] == ["2025-03-03 00:00 UTC", "19.5 s", "12,000", "$0.25", "<b>2.1", "u/7"]
    assert "Cancels it." in page.find(id="details").text
    assert "I cannot fly on Monday" in web.get(url("runs", playbook)).text


def test_the_upgrade_gives_stored_runs_a_title_and_makes_their_calls_searchable(playbook):
    run, expired = report(playbook, "Hi", messages=CANCELLED), report(playbook, "Refund it")
    playbook.runs.update(title="")
    Transcript.objects.update(search="hi")
    expired.transcript.delete()
    import_module("playbooks.migrations.0015_titles_and_searched_calls").fill(
        apps, connection.schema_editor()
    )
    assert (fresh(run).title, fresh(expired).title) == ("I cannot fly on Monday", "Refund it")
    assert list(filter_runs(playbook, q="hi cancel_reservation")) == [run]


@pytest.mark.slow
def test_search_finds_the_real_runs_that_called_a_tool(playbook, shared_data):
    with (shared_data / "traces/tau-bench_gpt-4o-airline.json.gz").open("rb") as stream:
        assert ingest_file(lambda: playbook, stream, "airline.json.gz", ADMIN).stored == 200
    assert filter_runs(playbook, q="cancel_reservation").count() == 46


@pytest.mark.parametrize("name", ["q", "tag", "user", "release", "since", "until"])
def test_no_value_of_a_filter_is_a_server_error(playbook, api, web, name):
    for value in ("%00", "9" * 30, "-1", "0001-01-01T00:00%2B14:00", "%ED%A0%80"):
        assert api.client.get(f"{api.base}/runs?{name}={value}").status_code in (200, 422)
        assert web.get(f"{url('runs', playbook)}?{name}={value}").status_code in (200, 400, 422)
