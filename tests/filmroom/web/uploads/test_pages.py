import json
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.files.uploadhandler import TemporaryFileUploadHandler
from playwright.sync_api import expect

from agents.jobs import worker
from playbooks import catalog
from playbooks.intake import uploads
from playbooks.intake.models import Piece, Upload
from playbooks.models import Job, Transcript
from tests.fixtures.pages import assert_accessible, signed_in
from tests.fixtures.playbooks import ADMIN, report

BASE = "/playbooks/support/import/"
RULES = b"# Refunds\n\n- Check the order first.\n- Never refund <b>twice</b>.\n"
SECRET = "sk-ant-api03-" + "Ab3dEf6hIj9kLm2nOp5qRs8t" * 2


def lines(count, text="Refund order"):
    """Every third run is a failure."""
    runs = (
        {
            "id": f"r{n}",
            "messages": [{"role": "user", "content": f"{text} {n}"}],
            "outcome": {"success": n % 3 > 0},
        }
        for n in range(count)
    )
    return "".join(json.dumps(run) + "\n" for run in runs).encode()


def send(web, **files):
    sent = [SimpleUploadedFile(name.replace("_", "."), data) for name, data in files.items()]
    return web.post(f"{BASE}traces/", {"files": sent}).url


def work():
    worker.drain(["upload", "backlog"])


def queued(playbook):
    return playbook.runs.filter(status="queued").count()


def test_a_playbook_file_is_previewed_and_only_then_proposed(web, playbook):
    page = web.post(f"{BASE}playbook/", {"file": SimpleUploadedFile("AGENTS.md", RULES)}).url
    shown = web.get(page).text
    assert "Propose 2 deltas" in shown and "&lt;b&gt;twice" in shown
    assert not playbook.deltas.exists()
    assert web.post(f"{page}propose/").url == "/playbooks/support/inbox/"
    assert [delta.batch.name for delta in playbook.deltas.pending()] == ["AGENTS.md"] * 2
    assert not Piece.objects.exists()
    assert web.post(f"{page}propose/").status_code == 404


def test_a_file_that_the_temporary_folder_has_no_room_for_is_refused_with_that_cause(web, monkeypatch):
    def fill(self, chunk, start):
        Path("/dev/full").write_bytes(chunk)

    monkeypatch.setattr(TemporaryFileUploadHandler, "receive_data_chunk", fill)
    answer = web.post(f"{BASE}traces/", {"files": SimpleUploadedFile("a.jsonl", lines(40_000))})
    assert answer.status_code == 503 and "temporary folder (No space left on device)" in answer.text
    assert not Upload.objects.exists()


def test_a_file_that_is_no_playbook_is_refused_and_not_kept(web):
    answer = web.post(f"{BASE}playbook/", {"file": SimpleUploadedFile("a.json", b'{"a": 1}')})
    assert answer.status_code == 422 and "Known formats" in answer.text
    assert not Upload.objects.exists()


def test_traces_are_stored_redacted_and_the_file_is_deleted(web, playbook, monkeypatch):
    monkeypatch.setattr(uploads, "PIECE_BYTES", 50)
    bad = json.dumps({SECRET: 1}).encode()
    page = send(web, a_jsonl=lines(3, SECRET) + b"{oops\n" + bad, b_txt=b"hello")
    assert "Waiting for a worker" in web.get(page).text
    work()
    shown = web.get(page).text
    assert "3 runs stored, 2 refused" in shown and "Line 4: Not valid JSON" in shown
    assert "runs with messages" in shown and "b.txt is in no known trace format" in shown
    assert SECRET not in shown + str(list(Transcript.objects.values()))
    assert not Piece.objects.exists()
    assert queued(playbook) == 3


@pytest.mark.parametrize(("choice", "count"), [("all", 24), ("failures", 8), ("sample", 5), ("none", 0)])
def test_a_large_import_shows_its_cost_and_waits_for_a_choice(web, playbook, choice, count):
    page = send(web, a_jsonl=lines(24))
    work()
    assert queued(playbook) == 0
    assert "tokens, $" in web.get(page).text
    for _ in range(2):
        web.post(f"{page}reflect/", {"choice": choice, "sample": 5})
        work()
        assert queued(playbook) == count == Job.objects.filter(kind="reflect").count()


def test_outcomes_find_the_runs_that_come_with_them_or_came_before(web, playbook):
    old = report(playbook, id="ticket 7/a")
    table = b"Run ID;Success;Source\r\nr1;no;human\r\nticket 7/a;yes;\r\nnope;yes;\r\n"
    page = send(web, a_csv=table, b_jsonl=lines(2))
    work()
    shown = web.get(page).text
    assert "2 outcomes set, 1 refused" in shown and "has no run &#x27;nope" in shown
    outcomes = playbook.runs.filter(public_id__in=["r1", old.public_id]).order_by("pk")
    assert list(outcomes.values_list("success", "source")) == [(True, "check"), (False, "human")]


def test_a_second_try_counts_what_the_first_stored(web, playbook):
    page = send(web, a_jsonl=lines(3))
    Upload.objects.update(status="reading")
    report(playbook, id="r0")
    work()
    assert "3 runs stored." in web.get(page).text


def test_files_go_when_discarded_given_up_on_or_a_day_old(web, playbook):
    web.post(send(web, a_jsonl=lines(1)) + "discard/")
    work()
    assert not Piece.objects.exists() and not playbook.runs.exists()

    page = send(web, a_jsonl=lines(1))
    Job.objects.filter(status="queued").update(status="running", attempts=1, crashes=worker.MOST_CRASHES)
    work()
    assert not Piece.objects.exists() and "Its worker stopped" in web.get(page).text

    send(web, a_jsonl=lines(1))
    assert uploads.expire(playbook) == 0
    Upload.objects.update(created_at=Upload.objects.first().created_at - timedelta(hours=25))
    assert uploads.expire(playbook) == 2 and not Piece.objects.exists()


def test_uploads_are_for_reviewers_of_that_playbook(web, playbook):
    page = send(web, a_jsonl=lines(1))
    viewer = signed_in("vi", "viewer")
    assert viewer.get(page).status_code == viewer.post(f"{BASE}traces/").status_code == 403
    catalog.create_playbook("other", ADMIN)
    assert web.get(page.replace("support", "other")).status_code == 404


def test_both_uploads_work_in_a_browser(visit, playbook):
    page = visit("/playbooks/support/connect/")
    page.set_input_files("[name=file]", {"name": "a.json", "mimeType": "text/plain", "buffer": b"{}"})
    expect(page.get_by_text("Known formats")).to_be_visible()
    page.set_input_files("[name=file]", {"name": "AGENTS.md", "mimeType": "text/plain", "buffer": RULES})
    expect(page.get_by_text("Read as Markdown")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Propose 2 deltas").click()
    page.wait_for_url("**/inbox/")

    page.goto(BASE)
    assert_accessible(page)
    page.set_input_files(
        "[name=files]", {"name": "a.jsonl", "mimeType": "text/plain", "buffer": lines(24) + b"x"}
    )
    expect(page.get_by_text("Waiting for a worker")).to_be_visible()
    work()
    page.get_by_label("Size of the sample").fill("4")
    expect(page.get_by_role("radio", name="A sample")).to_be_checked()
    assert_accessible(page)
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_text("Queueing runs")).to_be_visible()
    work()
    expect(page.get_by_role("link", name="4 queued")).to_be_visible()


def test_a_large_upload_says_what_the_screen_and_the_allowance_will_do(web, playbook):
    catalog.configure(playbook, ADMIN, screen=True, reflect_on="flagged", reflections_per_day=5)
    page = send(web, a_jsonl=lines(24))
    work()
    shown = web.get(page).text
    assert "Which runs should Filmroom look at?" in shown
    assert "The screen reads up to 24 runs. Up to 5 are reflected on" in shown
