import json
import re
import sys

import pytest
from mcp import StdioServerParameters

from filmroom_client import Filmroom, mcp_server
from filmroom_client.claude_code import hooks, settings
from tests.client.test_mcp import talk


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
    assert connect().document(key).startswith("Allow thirty days.\n")


def test_a_fetched_rule_keeps_its_heading(connect, served):
    [key] = served.approve({"section": "Never do these", "content": "Refund in cash."})
    expected = f"[{key}] Refund in cash.\n(This stands under the heading: Never do these)"
    assert connect().document(key) == expected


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


def test_production_asked_of_a_staging_client_never_falls_back_on_staging(key, connect, line):
    room = connect(stage="staging")
    room.context("Refund", stage="production")
    room.context("Refund")
    line.fault = "hang up"
    assert [room.context("Refund", stage=stage).release for stage in ("production", None)] == [1, 2]


def test_a_search_reads_the_release_that_its_task_was_given(key, connect, served):
    served.ask("POST", "/promote", release=2, share=0.999999)
    room = connect()
    with room.run("Refund"):
        assert room.search("days")[0]["content"] == "Allow ten days."
    assert room.search("days")[0]["content"] == "Allow thirty days."


@pytest.mark.parametrize(("option", "days"), [("--stage=staging", "ten"), ("--release=1", "thirty")])
def test_the_mcp_command_takes_a_stage_or_a_release(key, served, client_env, option, days):
    arguments = ["-m", "filmroom_client", "mcp", served.slug, option]

    async def conversation(client, call):
        context, found = await call("get_context", task="Refund"), await call("search_playbook", query="days")
        return [context, found, await call("fetch_document", key=key)]

    server = StdioServerParameters(command=sys.executable, args=arguments, env={**client_env})
    assert [f"Allow {days} days." in text for text in talk(server, conversation)] == [True] * 3


def test_without_citations_no_mcp_tool_shows_a_key_or_asks_for_one(key, connect, served):
    room = connect(stage="staging")

    async def conversation(client, call):
        assert "cited" in (await client.list_tools()).model_dump_json()
        served.ask("PATCH", "", citations=False)
        found = await call("search_playbook", query="days")
        handle = found.split()[0]
        lesson = {"applies_when": "", "evidence": "Asked.", "replaces": handle}
        told = [
            await call("fetch_document", key=handle),
            await call("propose_lesson", lesson="Allow ten days.", **lesson),
            await call("propose_lesson", lesson="Allow nine days.", **lesson),
        ]
        assert (
            told[0].startswith("Allow ten days.\n")
            and "would change nothing" in told[1]
            and "waits" in told[2]
        )
        [waiting] = served.ask("GET", "/deltas?status=pending")["items"]
        served.ask("POST", "/deltas/reject", ids=[waiting["id"]], reason=f"{key} is right.")
        told.append(await call("propose_lesson", lesson="Allow nine days.", **lesson))
        tools = (await client.list_tools(cache_mode="bypass")).model_dump_json()
        return [found, *told, tools, await call("get_context", task="Refund")]

    texts = [*talk(mcp_server.build(room), conversation), str(room.tools.openai())]
    assert key not in str(room.search("days"))
    assert not re.findall(r"(?i)\b[a-z]{3}-\d{5}\b|\bcite", " ".join(texts))


def test_without_citations_a_hook_still_cuts_between_entries(served, connect):
    rules = [f"Rule {n}:" + "\n- 🎬 and more" * 300 + "\nEND" for n in range(3)]
    served.approve(*({"content": rule, "pinned": True} for rule in rules))
    served.ask("PATCH", "", citations=False)
    answer = hooks.on_prompt(connect(), {"prompt": "Refund", "session_id": "s"})
    assert answer["hookSpecificOutput"]["additionalContext"].endswith(f"- {rules[1]}\n{hooks.CUT}")
