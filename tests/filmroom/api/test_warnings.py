"""A part that nobody understood, from the request or the file to the page, the Reflector and erasure."""

import io
import json

from playwright.sync_api import expect

from agents.learning.transcripts import condense
from playbooks.models import Transcript
from playbooks.runs.ingest import ingest_file
from tests.fixtures.pages import assert_accessible
from tests.fixtures.playbooks import ADMIN
from tests.fixtures.traces import FAULTS

KEY = "sk-ant-api03-" + "aB3" * 20
PART = {"type": "hologram", "caption": "<b>Zebra</b> crossing", "key": KEY, "password": "horse battery"}
RUN = {
    "id": "r",
    "messages": [
        {"role": "user", "content": ["Where is order 41?", PART]},
        {"role": "assistant", "content": "On its way.", "gaps": ["Two turns were dropped."]},
    ],
}
WARNINGS = [
    "Message 0: a part (hologram) was not understood, and is kept.",
    "Message 1: Two turns were dropped.",
]


def ingest(playbook, data):
    return str(ingest_file(lambda: playbook, io.BytesIO(data), "a.jsonl", ADMIN))


def test_it_is_reported_redacted_found_and_erased(api):
    answer = api.post("runs", RUN)
    stored = api.get("runs/r")
    assert answer["warnings"] == stored["warnings"] == WARNINGS
    assert answer["task"] == "Where is order 41?"
    shown = condense(stored["messages"], 1_000)
    assert "Zebra" in shown and "Two turns" in shown
    assert KEY not in json.dumps(stored) and "horse" not in json.dumps(stored)
    assert api.get("runs?q=zebra")["count"] == 1
    api.delete("runs/r")
    assert api.get("runs/r")["warnings"] == [] and not Transcript.objects.exists()


def test_a_run_that_was_understood_has_no_warnings(api):
    for path in FAULTS.glob("run-*.json"):
        assert api.post("runs", json.loads(path.read_text()))["warnings"] == []
    assert api.get("runs")["count"] == 6


def test_an_imports_summary_counts_it(playbook):
    summary = ingest(playbook, json.dumps(RUN).encode())
    assert summary == "1 run stored, 1 part kept but not understood, 1 gap marked"


def test_a_session_file_that_grew_adds_only_its_new_turns(playbook):
    lines = (FAULTS / "claude-code-slash-command-start.jsonl").read_bytes().splitlines(keepends=True)
    for count in (3, 5, 5):
        ingest(playbook, b"".join(lines[:count]))
    run = playbook.runs.get()
    assert (run.public_id, run.task, run.message_count) == ("s-1", "/fix-bug login times out", 5)


def test_the_runs_page_marks_it(visit, playbook):
    ingest(playbook, json.dumps(RUN).encode())
    page = visit("/playbooks/support/runs/r/")
    expect(page.locator(".notice.warn")).to_contain_text("See line 0, line 1.")
    page.locator("#m0").get_by_text("not understood").click()
    expect(page.locator("#m0 pre")).to_contain_text("<b>Zebra</b> crossing")
    expect(page.locator("#m1")).to_contain_text("gap Two turns were dropped.")
    assert_accessible(page)
