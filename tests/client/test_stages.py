import json

import pytest

from filmroom_client import Filmroom
from filmroom_client.claude_code import settings


@pytest.fixture
def key(served):
    """Production says thirty days, and staging ten."""
    [key] = served.approve("Allow thirty days.")
    served.ask("PATCH", "", staged=True)
    served.approve({"op": "revise", "targets": [key], "content": "Allow ten days."})
    return key


def test_a_client_reads_its_stage_or_release(key, connect, served, monkeypatch):
    rooms = [connect(token=served.site.admin), connect(release=1), connect(stage="staging")]
    monkeypatch.setenv("FILMROOM_STAGE", "staging")
    for room, days in zip([*rooms, connect()], ["thirty", "thirty", "ten", "ten"], strict=True):
        for text in (room.context("Refund").text, room.document(key), room.search("days")[0]["content"]):
            assert f"Allow {days} days." in text


def test_production_never_falls_back_on_staging_or_a_canary(key, connect, served, line):
    room = connect()
    room.context("Refund")
    served.ask("POST", "/promote", release=2, share=0.999999)
    for given in (
        room.context("Refund"),
        room.context("a", release=2),
        connect(stage="staging").context("a"),
    ):
        assert given.release == 2
    line.fault = "hang up"
    assert [each.context("Refund").release for each in (room, connect(), connect(stage="staging"))] == [
        1,
        1,
        2,
    ]


def test_a_fetched_entry_has_no_key_when_citations_are_off(key, connect, served):
    served.ask("PATCH", "", citations=False)
    assert connect().document(key) == "Allow thirty days."


def test_hooks_keep_the_stage_that_they_were_installed_with(key, served, client_command, tmp_path):
    client_command("claude-code", "install", served.slug, "--project", tmp_path, "--stage", "staging")
    assert "--stage=staging" in settings.settings_file(tmp_path, False).read_text()
    event = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "Refund"})
    assert (
        "ten days"
        in client_command("claude-code", "hook", served.slug, "--stage=staging", input=event).stdout
    )


@pytest.mark.parametrize("options", [{"stage": "qa"}, {"release": -1}, {"stage": "staging", "release": 1}])
def test_a_mistaken_stage_is_refused_at_once(options):
    with pytest.raises(ValueError, match=r"stage|release"):
        Filmroom("support", **options)
