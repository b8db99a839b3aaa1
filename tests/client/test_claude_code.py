import json
import subprocess

import pytest

from filmroom_client import Receipt, places
from filmroom_client.claude_code import hooks, settings, transcripts, turns
from tests.fixtures.site import eventually

THEIRS = {
    "permissions": {"allow": ["Bash(échos:*)"]},
    "hooks": {"SessionEnd": [{"hooks": [{"type": "command", "command": "say bye"}]}], "Stop": []},
}
URL = "http://127.0.0.1:8000"


def said(uuid, role, content, reply=None, **flags):
    return {"type": role, "uuid": uuid, "message": {"role": role, "content": content, "id": reply}, **flags}


def bash(number):
    return [{"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": f"make {number}"}}]


def result(number, content):
    return [{"type": "tool_result", "tool_use_id": f"t{number}", "content": content}]


SESSION = [
    {"type": "api-request-blob", "uuid": "x", "message": {"role": "user", "content": "not a turn"}},
    said("m", "user", "Caveat: written by the program", isMeta=True),
    said("c", "user", "<command-name>/model</command-name>"),
    said("u1", "user", "Fix the build"),
    said("a1", "assistant", bash(1), "r1"),
    said("o1", "user", result(1, "Error: no rule")),
    said("a2", "assistant", bash(2), "r1"),
    said("o2", "user", result(2, [{"type": "image", "source": {"type": "base64", "data": "AAAA"}}])),
    said("s", "assistant", "a sub-agent's aside", "r9", isSidechain=True),
    said("a3", "assistant", [{"type": "text", "text": "Fixed."}], "r2"),
]
LATER = [said("u2", "user", "Now the docs"), said("a4", "assistant", "Written.", "r3")]


def write(path, lines):
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def prompt(room, text="Fix the build", session="s1"):
    return hooks.on_prompt(room, {"prompt": text, "session_id": session})


def test_installed_hooks_inject_the_context_and_send_the_session(
    served, client_command, tmp_path, monkeypatch
):
    [key] = served.approve("Run make clean first.")
    project = tmp_path / "my project"
    project.mkdir()
    client_command("claude-code", "install", served.slug, "--project", project)
    installed = settings.settings_file(project, False).read_text()
    assert served.site.agent not in installed
    monkeypatch.delenv("FILMROOM_URL")
    monkeypatch.setenv("FILMROOM_TOKEN", "for-another-server")

    def fire(name, **event):
        command = json.loads(installed)["hooks"][name][0]["hooks"][0]["command"]
        event = json.dumps({"hook_event_name": name, "session_id": "s1", **event})
        return subprocess.run(
            command, shell=True, cwd=project, input=event, text=True, capture_output=True, check=True
        ).stdout

    output = json.loads(fire("UserPromptSubmit", prompt="Fix the build"))["hookSpecificOutput"]
    assert f"[{key}] Run make clean first." in output["additionalContext"]
    fire("SessionEnd", transcript_path=str(write(tmp_path / "s1.jsonl", SESSION)))

    [run] = eventually(served.runs)
    assert (run["id"], run["task"], run["outcome"]) == ("s1", "Fix the build", None)
    assert run["context_id"]
    assert [(m["role"], m["content"], len(m.get("tool_calls", []))) for m in run["messages"]] == [
        ("user", "Fix the build", 0),
        ("assistant", "", 2),
        ("tool", "Error: no rule", 0),
        ("tool", "[image]", 0),
        ("assistant", "Fixed.", 0),
    ]


def injected(output):
    return output.get("hookSpecificOutput", {}).get("additionalContext", "")


def test_a_resumed_session_goes_on_in_the_same_run_with_every_prompts_context(served, connect, tmp_path):
    room, path = connect(), tmp_path / "s1.jsonl"
    served.approve("Run make clean first.")
    prompt(room)
    hooks.send(room, write(path, SESSION), "s1")
    assert hooks.send(room, path, "s1") is None
    served.approve("Build the docs with -W.")
    assert "make clean" not in injected(prompt(room, "Now the docs"))
    served.approve("Spell-check last.")
    prompt(room, "Now the docs")
    again = [said("u3", "user", "Now the docs"), said("a5", "assistant", "Written.", "r4")]
    assert hooks.send(room, write(path, SESSION + LATER + again), "s1") == Receipt("s1", "sent")

    [run] = served.runs()
    assert (run["id"], run["task"], run["tags"]) == ("s1", "Fix the build", ["claude-code", "resumed"])
    assert [m["content"] for m in run["messages"]][4:] == ["Fixed.", *["Now the docs", "Written."] * 2]
    assert [entry["served"] for entry in served.ask("GET", "/entries")["items"]] == [1, 1, 1]


def test_a_fork_sends_only_its_new_turns_as_another_run(served, connect, tmp_path):
    room = connect()
    hooks.send(room, write(tmp_path / "s1.jsonl", SESSION), "s1")
    hooks.send(room, write(tmp_path / "fork.jsonl", SESSION + LATER), "fork")
    first, fork = served.runs()
    assert (first["id"], fork["id"], fork["task"], len(fork["messages"])) == ("s1", "fork", "Now the docs", 2)


@pytest.mark.parametrize(
    "forgetting",
    [
        {"type": "system", "subtype": "compact_boundary"},
        said("k", "user", "The story so far", isCompactSummary=True),
        said("k", "user", "<command-name>/clear</command-name>"),
    ],
)
def test_an_entry_is_injected_once_and_again_after_the_model_lost_it(served, connect, tmp_path, forgetting):
    served.approve("Run make clean first.")
    path = tmp_path / "s1.jsonl"
    event = {"prompt": "Fix the build", "session_id": "s1", "transcript_path": str(path)}

    def is_injected():
        return "make clean" in injected(hooks.on_prompt(connect(), event))

    assert is_injected()
    quoted = [*SESSION, said("q", "user", result(3, json.dumps(forgetting)))]
    write(path, quoted)
    assert not is_injected()
    write(path, [*quoted, forgetting])
    assert [is_injected(), is_injected()] == [True, False]
    assert "make clean" in injected(prompt(connect(), session="another"))


def test_an_outage_repeats_nothing_and_leaves_the_whole_context_to_fall_back_on(served, connect, line):
    served.approve("Run make clean first.")
    prompt(connect())
    prompt(connect())
    line.fault = "hang up"
    assert prompt(connect()).keys() == {"systemMessage"}
    assert ["make clean" in injected(prompt(connect(), session="s2")) for _ in range(2)] == [True, False]


def test_what_claude_code_says_in_the_users_name_asks_for_no_context(served, connect, line):
    served.approve("Run make clean first.")
    notice = "<task-notification>\n<status>completed</status>\n</task-notification>\n"
    assert prompt(connect(), notice * 2) == {} and not line.requests
    assert injected(prompt(connect(), f"{notice} Why did it fail? {notice}"))


def test_a_turn_has_its_own_context_time_and_tokens():
    lines = [line for line in SESSION[3:] if not line.get("isSidechain")] + LATER + [SESSION[2]]
    lines = json.loads(json.dumps(lines))
    lines[0]["timestamp"] = "2025-03-01T12:00:00.000Z"
    for line in lines:
        line["message"]["usage"] = {"input_tokens": 10, "output_tokens": 1}
    first, second = found = turns.split(lines)
    turns.link(found, [("rewritten", "a"), (turns.mark("Now the docs"), "b"), ("blocked", "c")])
    assert (first.context_id, second.context_id, len(second.lines)) == ("a", "b", 3)
    assert (first.started_at.isoformat(), second.started_at) == ("2025-03-01T12:00:00+00:00", None)
    assert first.usage == {"input_tokens": 20, "output_tokens": 2}


def test_a_session_that_was_opened_under_0_1_0_keeps_its_context(served, connect, tmp_path):
    room = connect()
    context = room.context("Fix the build")
    note = room.folder / "sessions" / f"opened-{places.digest('s1')}.json"
    places.write(note, json.dumps({"context_id": context.id}).encode())
    hooks.send(room, write(tmp_path / "s1.jsonl", SESSION), "s1")
    assert served.runs()[0]["context_id"] == context.id


def test_a_long_playbook_is_fitted_to_the_hooks_limit_by_the_gate(served, connect):
    served.ask("PATCH", "", token_budget=20_000)
    served.approve(*(f"Build rule {n}: " + "fix the build with care. " * 60 + "END" for n in range(9)))
    room = connect()
    assert len(room.context("Fix the build").text) > hooks.MAX_CHARS
    text = prompt(room)["hookSpecificOutput"]["additionalContext"]
    assert len(text) <= hooks.MAX_CHARS and text.endswith("END\n")


def test_pinned_entries_over_the_limit_are_cut_between_entries_and_not_counted(served, connect, tmp_path):
    served.approve(*({"content": f"Rule {n}: " + "🎬 " * 1200 + "END", "pinned": True} for n in range(3)))
    room = connect()
    text = prompt(room)["hookSpecificOutput"]["additionalContext"]
    assert text.count("END") == text.count("Rule") == 2 and text.endswith(hooks.CUT)
    assert prompt(room) == {}
    hooks.send(room, write(tmp_path / "s1.jsonl", SESSION), "s1")
    assert served.runs()[0]["context_id"] is None


def test_an_outage_is_shown_to_the_person_and_the_session_arrives_later(served, connect, line, tmp_path):
    line.fault = "hang up"
    room = connect()
    assert prompt(room).keys() == {"systemMessage"}
    assert hooks.send(room, write(tmp_path / "s1.jsonl", SESSION), "s1").fate == "waiting"
    line.fault = None
    assert (connect().flush(), served.runs()[0]["id"]) == (1, "s1")


def test_a_huge_or_torn_transcript_is_shortened_with_a_mark(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(transcripts, "MAX_BYTES", 50_000)
    path = write(tmp_path / "s.jsonl", [said("o", "user", result(1, "start" + "x" * 90_000 + "end"))])
    path.write_text(path.read_text() + '{"type": "assi')
    [message] = transcripts.messages(transcripts.conversation(path))
    text = message["content"][0]["content"]
    assert text.startswith("start") and text.endswith("end") and "[70,008 characters left out]" in text
    assert "Line 2" in caplog.text


def test_a_file_that_is_no_transcript_is_named_as_such(connect, tmp_path):
    with pytest.raises(ValueError, match="holds no conversation"):
        hooks.send(connect(), write(tmp_path / "other.jsonl", [{"task": "x"}]), "other")


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_installing_twice_and_uninstalling_keep_what_was_there(tmp_path, shared, encoding):
    path = settings.settings_file(tmp_path, shared)
    path.parent.mkdir()
    path.write_text(json.dumps(THEIRS, ensure_ascii=False, indent=4), encoding, newline="\r\n")
    for _ in range(2):
        settings.install(tmp_path, "code", URL, shared)
    theirs, ours = json.loads(path.read_bytes())["hooks"]["SessionEnd"]
    assert theirs == THEIRS["hooks"]["SessionEnd"][0]
    assert ours["hooks"][0]["command"].startswith("filmroom-client ") == shared
    with pytest.raises(ValueError, match="run twice"):
        settings.install(tmp_path, "code", URL, not shared)
    assert settings.uninstall(tmp_path, "cod") == []
    assert settings.uninstall(tmp_path, "code") == [path]
    assert json.loads(path.read_bytes()) == THEIRS


@pytest.mark.parametrize("text", ['{"hooks": {},}', "[]", '{"hooks": {"SessionEnd": "bye"}}'])
def test_settings_that_cannot_be_understood_are_left_alone(tmp_path, text):
    path = settings.settings_file(tmp_path, False)
    path.parent.mkdir()
    path.write_text(text)
    with pytest.raises(ValueError, match="nothing was changed"):
        settings.install(tmp_path, "code", URL, False)
    assert path.read_text() == text


def test_install_checks_the_connection_first_and_a_broken_hook_never_blocks_a_prompt(
    client_command, tmp_path
):
    done = client_command("claude-code", "install", "typo", "--project", tmp_path, check=False)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "typo" in done.stderr
    assert not (tmp_path / ".claude").exists()
    assert client_command("claude-code", "hook", "typo", input="{}", check=False).returncode == 1
