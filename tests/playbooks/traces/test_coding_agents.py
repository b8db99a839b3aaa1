import json
from datetime import UTC, datetime

import pytest

from filmroom_client.claude_code import transcripts
from playbooks.traces.messages import first_user_text, normalise_messages
from playbooks.traces.trace import Usage
from tests.fixtures.traces import FAULTS, outline, read_file, read_records


def line(uuid, parent, kind, content, reply=None, **more):
    message = {"role": kind, "content": content, "id": reply}
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", "message": message, **more}


def link(uuid, parent, kind="system", **more):
    return {"type": kind, "uuid": uuid, "parentUuid": parent, "sessionId": "s", **more}


def queued(uuid, parent, prompt, mode):
    attachment = {"type": "queued_command", "prompt": prompt, "commandMode": mode}
    return link(uuid, parent, "attachment", attachment=attachment)


def use(id_):
    return [{"type": "tool_use", "id": id_, "name": id_, "input": {}}]


def result(id_):
    return [{"type": "tool_result", "tool_use_id": id_, "content": "ok"}]


def fault(name):
    return [json.loads(text) for text in (FAULTS / f"claude-code-{name}.jsonl").read_text().splitlines()]


START = [line("1", None, "user", "Go"), line("2", "1", "assistant", "Gone")]
STARTED = ["user: Go", "assistant: Gone"]
SESSIONS = {
    "a queued correction": (
        fault("queued-correction"),
        [
            "user: Install the dependencies.",
            'calls Bash {"command": "npm install"}',
            "Bash gave: added 12 packages",
            "user: Stop, this repository uses pnpm, never npm.",
            "assistant: Switching now.",
        ],
    ),
    "a slash command": (
        fault("slash-command-start"),
        [
            "user: /fix-bug login times out",
            "user: Find and fix this bug: login times out",
            "assistant: Fixed. Commit it?",
            "user: yes",
            "assistant: Committed.",
        ],
    ),
    "a rewind": (
        fault("rewound-branch"),
        [
            "user: List the tables.",
            "assistant: orders, users",
            "gap: The user rewound to here, and abandoned 2 messages.",
            "user: Back up the users table.",
            "assistant: Backed up users.",
        ],
    ),
    "a rewind past other lines and a compaction": (
        [
            *START,
            link("3", "2"),
            line("4", "3", "user", "Left"),
            link("5", None, logicalParentUuid="4"),
            line("6", "5", "assistant", "Went left"),
            link("7", "2", "attachment"),
            line("8", "7", "user", "Right"),
        ],
        [*STARTED, "gap: The user rewound to here, and abandoned 2 messages.", "user: Right"],
    ),
    "a line of an unknown type": (
        [*START, line("3", "2", "teammate", "Wait")],
        [*STARTED, "unread: teammate"],
    ),
    "a new start": (
        [*START, line("3", None, "user", "Stay")],
        [*STARTED, "gap: The user may have rewound to the start, and abandoned all above.", "user: Stay"],
    ),
    "parallel calls, which fork the chain": (
        [
            START[0],
            line("2", "1", "assistant", use("a"), "r"),
            line("3", "2", "assistant", use("b"), "r"),
            line("4", "2", "user", result("a")),
            line("5", "3", "user", result("b")),
            line("6", "4", "user", "Thanks"),
        ],
        ["user: Go", "calls a {}", "calls b {}", "a gave: ok", "b gave: ok", "user: Thanks"],
    ),
    "what Claude Code writes in the user's name": (
        [
            line("1", None, "user", "<ide_opened_file>a.py</ide_opened_file>\nGo"),
            queued("2", "1", "Build done", "task-notification"),
            queued("3", "2", [{"type": "text", "text": "Faster"}], "prompt"),
            line("4", "3", "user", "<bash-stdout>a.py</bash-stdout>"),
        ],
        [
            "system: <ide_opened_file>a.py</ide_opened_file>",
            "user: Go",
            "system: Build done",
            "user: Faster",
            "system: <bash-stdout>a.py</bash-stdout>",
        ],
    ),
}


@pytest.mark.parametrize("name", SESSIONS)
def test_the_file_reader_and_the_hook_read_a_session_alike(name, tmp_path):
    lines, expected = SESSIONS[name]
    path = tmp_path / "s.jsonl"
    path.write_text("\n".join(map(json.dumps, lines)))
    trace = read_file(path)
    sent = normalise_messages(transcripts.messages(transcripts.conversation(path)))
    assert outline(trace.messages) == outline(sent) == expected
    assert trace.task == first_user_text(sent)


def test_an_attachment_is_kept_and_reported_unless_it_is_routine(tmp_path):
    attachments = [
        {"type": "todo_reminder", "content": "Tidy up"},
        {"type": "hook_additional_context", "content": ["[str-00001] Run the tests."]},
        {"type": "file", "filename": "login.py", "content": "TIMEOUT = 1"},
        {"type": "hook_blocking_error", "blockingError": "Never push to main"},
    ]
    lines = [
        line("0", None, "user", "<command-name>/fix</command-name><command-args>login</command-args>"),
        *(link(str(n + 1), str(n), "attachment", attachment=one) for n, one in enumerate(attachments)),
        line("5", "4", "assistant", "Fixed"),
    ]
    path = tmp_path / "s.jsonl"
    path.write_text("\n".join(map(json.dumps, lines)))
    trace = read_file(path)
    sent = normalise_messages(transcripts.messages(transcripts.conversation(path)))
    assert trace.task == first_user_text(sent) == "/fix login"
    for messages in (trace.messages, sent):
        parts = [part for message in messages for part in message.get("unread", ())]
        assert [part["kind"] for part in parts] == ["attachment:file", "attachment:hook_blocking_error"]
        assert [json.loads(part["data"])["attachment"] for part in parts] == attachments[2:]


def test_a_command_that_the_model_never_saw_is_not_the_task():
    lines = [
        line("a", None, "user", "<command-name>/model</command-name><command-args>opus</command-args>"),
        line("b", "a", "user", "<local-command-stdout>Set model</local-command-stdout>"),
        line("c", "b", "user", "Go"),
    ]
    assert read_records(*lines).task == "Go"


def test_a_session_gives_its_time_version_and_usage_counting_each_reply_once():
    lines = [
        line("1", None, "user", "Go", timestamp="2026-05-01T10:00:00Z"),
        line("2", "1", "assistant", "Going", "r"),
        line("3", "2", "assistant", "Gone", "r", timestamp="2026-05-01T10:00:09Z", version="2.1.0"),
    ]
    for written, reply in enumerate(lines[1:], 1):
        reply["message"]["usage"] = {
            "input_tokens": 5,
            "cache_read_input_tokens": 90,
            "output_tokens": written,
        }
    trace = read_records(*lines)
    assert (trace.conversation, trace.agent_version, trace.usage) == ("s", "2.1.0", Usage(95, 2, None, 9))
    assert trace.started_at == datetime(2026, 5, 1, 10, tzinfo=UTC)


def test_a_sub_agents_file_does_not_join_its_parents_conversation():
    trace = read_records(*({**each, "isSidechain": True, "agentId": "a1"} for each in START))
    assert trace.id == trace.conversation == "s-a1"


def test_a_codex_rollout():
    trace = read_file(FAULTS / "codex-rollout.jsonl")
    assert (trace.id, trace.conversation, trace.agent_version) == ("abc", "abc", "0.104.0")
    assert outline(trace.messages) == [
        "user: Run the tests.",
        'calls shell {"command":["pytest"]}',
        "shell gave: 3 passed",
        "assistant: They pass.",
    ]


def test_codexs_notes_events_exit_codes_and_rollbacks():
    def said(role, text):
        return "response_item", {"type": "message", "role": role, "content": [{"type": "text", "text": text}]}

    def ran(output):
        return [
            ("response_item", {"type": "function_call", "name": "shell", "call_id": "c", "arguments": "{}"}),
            ("response_item", {"type": "function_call_output", "call_id": "c", "output": output}),
        ]

    def spent(count):
        total = {"input_tokens": count, "cached_input_tokens": 5, "output_tokens": 2}
        return "event_msg", {"type": "token_count", "info": {"total_token_usage": total}}

    lines = [
        ("session_meta", {"id": "abc", "base_instructions": {"text": "You are Codex."}}),
        said("user", "<environment_context>bash</environment_context>"),
        ("turn_context", {"model": "gpt-5"}),
        said("user", "Test it"),
        ("event_msg", {"type": "user_message", "message": "Test it"}),
        *ran("Exit code: 1\nOutput:\nred"),
        *ran("Exit code: 0\nOutput:\nExit code: 1"),
        *ran('{"metadata": {"exit_code": 2}}'),
        spent(10),
        said("user", "Delete them"),
        said("assistant", "Deleted"),
        ("event_msg", {"type": "thread_rolled_back", "num_turns": 1}),
        ("response_item", {"type": "hologram", "beam": "wide"}),
        ("weather", {"sky": "blue"}),
        spent(30),
    ]
    trace = read_records(
        *(
            {"timestamp": f"2026-05-01T10:00:{second:02}Z", "type": kind, "payload": payload}
            for second, (kind, payload) in enumerate(lines)
        )
    )
    assert (trace.task, trace.model, trace.usage) == ("Test it", "gpt-5", Usage(30, 2, None, len(lines) - 1))
    assert [text for text in outline(trace.messages) if not text.startswith("calls")] == [
        "system: You are Codex.",
        "system: <environment_context>bash</environment_context>",
        "user: Test it",
        "shell failed: Exit code: 1\nOutput:\nred",
        "shell gave: Exit code: 0\nOutput:\nExit code: 1",
        'shell failed: {"metadata": {"exit_code": 2}}',
        "gap: The user rewound to here, and abandoned 1 turn.",
        "unread: hologram",
        "unread: weather",
    ]
