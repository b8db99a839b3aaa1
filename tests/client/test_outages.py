import json
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from filmroom_client import outbox
from tests.fixtures.site import eventually

TALK = [{"role": "user", "content": "Refund 12"}, {"role": "assistant", "content": "Done"}]
FAULTS = {
    "hang up": "cannot be reached",
    "silence": "did not answer|cannot be reached",
    (500, b"<h1>Server Error</h1>"): "answered 500",
    (503, b""): "answered 503",
    (429, b'{"detail": "Slow down."}'): "Slow down",
    (401, b'{"detail": "This token was revoked."}'): "revoked",
    (404, b"<h1>nginx</h1>"): "check the address",
    (200, b"<h1>Sign in to the network</h1>"): "check the address",
    (200, b'{"hello": 1}'): "check the address",
}


def ids(served):
    return [run["id"] for run in served.runs()]


def keep(connect, line, *reports):
    """Leave reports on disk, as a process does that ends during an outage."""
    line.fault = "hang up"
    with connect() as room:
        for report in reports:
            assert room.report(**{"messages": TALK, **report}).fate == "waiting"
    line.fault = None


@pytest.mark.parametrize("fault", FAULTS, ids=str)
def test_no_fault_breaks_the_agent_and_each_fallback_is_logged(served, connect, line, caplog, fault):
    served.approve("Look the order up first.")
    good = connect().context("An earlier task")
    line.fault = fault

    with connect(**({"timeout": 0.2} if fault == "silence" else {})) as room, room.run("Refund 12") as run:
        assert (run.context.text, run.context.id) == (good.text, None)
        assert json.loads(room.filtered(lambda: {"id": 12})()) == {"id": 12}
        assert room.tools.fetch_document("doc-1").startswith("Error: ")
        assert run.report(TALK, success=True).fate == "waiting"

    warnings = [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
    for warning, said in zip(
        warnings, ["last good", "unfiltered", "could not fetch", "kept on disk"], strict=True
    ):
        assert said in warning and any(cause in warning for cause in FAULTS[fault].split("|"))
    line.fault = None
    assert connect().flush() == 1
    assert ids(served) == [run.id]


def test_after_one_failure_the_agent_waits_for_no_more(connect, line):
    line.fault = "hang up"
    room = connect()
    context = room.context("Refund 12")
    for _ in range(5):
        room.filter("get_order", {"id": 12})
    assert (context.text, len(line.requests)) == ("", 1)
    assert "cannot be reached" in context.fallback


def test_kept_runs_go_by_themselves_when_the_server_is_back(served, connect, line):
    line.fault = "hang up"
    room = connect(pause=0.05)
    room.report(TALK, id="a")
    line.fault = None
    eventually(lambda: not room.outbox.waiting())
    assert ids(served) == ["a"]


def test_a_short_script_sends_what_an_earlier_one_kept(served, connect, line):
    keep(connect, line, {"id": "a"}, {"id": "b"})
    script = f"from filmroom_client import Filmroom; room = Filmroom({served.slug!r}, timeout=120)"
    subprocess.run([sys.executable, "-c", f"{script}; room.context('x')"], check=True)
    assert ids(served) == ["a", "b"]


def test_a_run_whose_answer_was_lost_is_stored_once(served, connect, line):
    line.fault = "lose the answer"
    receipt = connect().report(TALK)
    assert (receipt.fate, ids(served)) == ("waiting", [receipt.run_id])
    line.fault = None
    assert connect().flush() == 1
    assert ids(served) == [receipt.run_id]


def test_senders_at_once_send_each_run_once(served, connect, line):
    keep(connect, line, *({"id": name} for name in "abcde"))
    line.requests.clear()
    with ThreadPoolExecutor() as pool:
        assert sum(pool.map(lambda room: room.flush(), [connect() for _ in range(3)])) == 5
    assert (ids(served), len(line.requests)) == (list("abcde"), 5)


def test_a_correction_never_overtakes_the_run_or_the_outcome_before_it(served, connect, line):
    keep(connect, line, {"id": "a", "success": False})
    room = connect()
    room.outcome("a", False, feedback="first")
    room.outcome("a", True, feedback="second")
    room.flush()
    assert served.runs()[0]["outcome"]["feedback"] == "second"


def test_a_run_whose_context_expired_is_stored_without_it(served, connect, line):
    keep(connect, line, {"id": "a", "context_id": str(uuid.uuid4())})
    assert connect().flush() == 1
    assert [(run["id"], run["context_id"]) for run in served.runs()] == [("a", None)]


def test_refused_and_damaged_runs_are_set_aside_and_block_nothing(
    served, connect, line, caplog, client_command
):
    keep(connect, line, {"id": "bad", "messages": [{"content": "no role"}]}, {"id": "torn"}, {"id": "good"})
    room = connect()
    room.outbox.waiting("torn")[0].write_text('{"run_id": "to')

    assert room.flush() == 1
    assert (ids(served), room.outbox.waiting(), len(room.outbox.refused())) == (["good"], [], 2)
    assert "Filmroom refused the run bad. Message 1: it has no `role`." in caplog.text
    status = client_command("status", served.slug).stdout
    assert "0 waiting and 2 refused" in status and "run bad: Message 1" in status and "damaged" in status

    repaired = room.outbox.refused()[0]
    repaired.write_text(repaired.read_text().replace('{"content"', '{"role":"user","content"'))
    done = client_command("flush", served.slug, "--refused", check=False)
    assert (done.returncode, done.stdout, ids(served)) == (1, "Sent 1.\n", ["good", "bad"])


def test_a_run_that_always_crashes_the_server_blocks_nothing_and_ends_up_refused(served, connect, line):
    keep(connect, line, {"id": "poison"}, {"id": "good"})
    line.fault = lambda body: (500, b"") if b"poison" in body else None
    room = connect()
    assert (room.flush(), len(room.outbox.waiting())) == (1, 1)
    for _ in range(outbox.MAX_TRIES - 1):
        room.flush()
    assert (ids(served), room.outbox.waiting(), len(room.outbox.refused())) == (["good"], [], 1)


def test_a_wrong_token_keeps_runs_waiting_until_it_is_put_right(served, connect):
    with connect(token="wrong") as room:
        assert room.report(TALK, id="a").fate == "waiting"
    assert (room.outbox.refused(), connect().flush(), ids(served)) == ([], 1, ["a"])


def test_an_agent_cannot_speak_for_a_person_and_is_told_so(served, connect):
    receipt = connect().report(TALK, success=True, source="human")
    assert (receipt.fate, ids(served)) == ("refused", [])
    assert "Only a reviewer" in receipt.reason


def test_an_unusable_or_full_disk_loses_the_run_aloud_but_not_the_agent(
    connect, line, tmp_path, caplog, monkeypatch
):
    (tmp_path / "file").touch()
    room = connect(home=tmp_path / "file")
    assert room.context("Refund 12").fallback is None
    assert room.report(TALK).fate == "sent"
    line.fault = "hang up"
    assert room.report(TALK).fate == "lost"
    assert "Set FILMROOM_CLIENT_HOME" in caplog.text

    monkeypatch.setattr(outbox, "MAX_BYTES", 500)
    room = connect()
    assert [room.report(TALK).fate for _ in range(2)] == ["waiting", "lost"]
    assert room.outbox.waiting()[0].stat().st_mode & 0o077 == 0
