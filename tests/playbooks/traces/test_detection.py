import gzip
import io
import json

import pytest

from playbooks.errors import Invalid
from playbooks.traces import Flaw, Outcome, Trace, read_traces
from playbooks.traces.outcomes import Judged, read_outcomes

MESSAGES = [{"role": "user", "content": "Café?"}, {"role": "assistant", "content": "Yes"}]
RUN = {"id": "r1", "messages": MESSAGES, "cited": [], "outcome": {"success": False, "feedback": "No"}}
LINE = json.dumps(RUN, ensure_ascii=False)


def read(data, name=""):
    return list(read_traces(io.BytesIO(data if isinstance(data, bytes) else data.encode()), name))


def lines(*records):
    return "\n".join(map(json.dumps, records))


@pytest.mark.parametrize(
    "data",
    [
        *(f"\r\n{LINE}\r\n\r\n".encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
        gzip.compress(LINE.encode(), mtime=0),
        f"[\n{LINE}\n]",
        json.dumps({"runs": [RUN]}, indent=2),
    ],
)
def test_a_run_reads_the_same_however_it_was_saved(data):
    assert read(data) == [Trace(MESSAGES, "Café?", "r1", outcome=Outcome(False, feedback="No"), cited=[])]


def test_ids_come_from_the_content_not_from_the_files_name_or_layout():
    [as_list], [as_lines] = read(json.dumps(MESSAGES), "a.json"), read(lines(*MESSAGES), "b.jsonl")
    assert as_list == as_lines
    assert as_list.id != read(json.dumps(MESSAGES[:1]))[0].id


def test_ids_that_cannot_stand_in_a_url_stay_distinct():
    first, second = (trace.id for trace in read(lines({**RUN, "id": "a/b"}, {**RUN, "id": "a?b"})))
    assert first != second and first.startswith("a-b-") and second.startswith("a-b-")


def test_bad_lines_are_reported_by_number_and_the_rest_load():
    bad_role, bad_layout = json.dumps({"messages": [{"role": "x"}]}), '{"schema_version": "ATIF-v1"}'
    found = read("\n".join([LINE[:30], LINE, "", bad_role, "[" * 100_000, bad_layout, LINE]))
    assert [item.where if isinstance(item, Flaw) else "ok" for item in found] == [
        "line 1",
        "ok",
        "line 4",
        "line 5",
        "line 6",
        "ok",
    ]


def test_json_lines_are_not_read_ahead():
    stream = io.BytesIO(f"{LINE}\n".encode() * 20_000)
    next(read_traces(stream))
    assert stream.tell() < len(stream.getvalue()) / 5


def test_a_ten_megabyte_run_with_nul_and_half_a_surrogate_loads():
    [trace] = read(lines({"messages": [{"role": "user", "content": "\0\ud83d" + "x" * 10_500_000}]}))
    assert trace.task.startswith("\ufffd\ufffdx")


def test_a_run_past_the_limit_costs_only_itself(monkeypatch):
    monkeypatch.setattr("playbooks.traces.trace.MAX_RUN_BYTES", 200)
    large, small = read(lines({"messages": MESSAGES * 9}, RUN))
    assert "the limit is" in large.message and small.id == "r1"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "is empty"),
        ("a,b\n1,2", "tau-bench, tau2.*Langfuse"),
        ('{"other": 1}', "no known trace format"),
        ('{\n "messages": [\n', "cut off"),
        (LINE.encode("cp1252"), "not UTF-8"),
        (gzip.compress(LINE.encode(), mtime=0)[:-9], "gzip file is damaged"),
    ],
)
def test_an_unreadable_file_is_refused_with_the_cause(data, cause):
    with pytest.raises(Invalid, match=cause):
        read(data)


def test_a_benchmarks_answers_reach_no_part_of_the_run():
    bench = {"task_id": 3, "trial": 0, "reward": 1.0, "traj": MESSAGES, "info": {"task": "ANSWER"}}
    users_call = {"role": "user", "tool_calls": [{"name": "ANSWER"}]}
    simulation = {
        "task_id": "3",
        "messages": [*MESSAGES, users_call],
        "reward_info": {"reward": 0, "x": "ANSWER"},
    }
    tau2 = {
        "info": {"environment_info": {"policy": "Be fair"}},
        "tasks": ["ANSWER"],
        "simulations": [simulation],
    }
    first, second = read(lines(bench, tau2))
    assert "ANSWER" not in repr([first, second])
    assert (first.outcome.success, second.outcome.success) == (True, False)
    assert second.messages == [{"role": "system", "content": "Be fair"}, *MESSAGES]


def test_one_task_and_trial_from_two_result_files_are_two_runs():
    first, second = (
        read(lines({"task_id": 3, "trial": 0, "traj": traj}))[0] for traj in (MESSAGES, MESSAGES[:1])
    )
    assert first.id != second.id and first.id.startswith("tau-task3-trial0-")


def test_claude_code_replies_are_joined_and_asides_are_not_the_task():
    def line(kind, content, reply=None, **more):
        return {
            "type": kind,
            "sessionId": "s",
            "message": {"id": reply, "role": kind, "content": content},
            **more,
        }

    def use(id_):
        return [
            line("assistant", [{"type": "tool_use", "id": id_, "name": f"tool_{id_}", "input": {}}], "m1"),
            line("user", [{"type": "tool_result", "tool_use_id": id_, "content": "ok"}]),
        ]

    opening = [line("user", "Notes", isMeta=True), line("user", "Fix it"), line("api-request-blob", "copy")]
    [trace] = read(lines(*opening, *use("a"), line("user", "Sub-task", isSidechain=True), *use("b")))
    assert (trace.id, trace.task) == ("s", "Fix it")
    assert [m.get("name", m["role"]) for m in trace.messages] == [
        "user",
        "user",
        "assistant",
        "tool_a",
        "tool_b",
    ]


def test_a_transcript_without_messages_is_not_an_empty_success():
    assert read(lines({"type": "summary", "leafUuid": "x"})) == [Flaw("the file", "It holds no messages.")]


def test_only_a_langfuse_score_named_success_is_an_outcome():
    scores = [
        {"name": "toxicity", "value": 1},
        {"name": "success", "value": 0, "source": "API", "comment": "No"},
    ]
    [trace] = read(
        lines({"id": "t", "input": "Café?", "output": "Yes", "observations": [], "scores": scores})
    )
    assert (trace.messages, trace.outcome) == (MESSAGES, Outcome(False, "check", feedback="No"))


def test_outcomes_read_from_a_spreadsheet():
    text = "Results\n\nRun ID;Success;Score;Comment\na;Yes;0,5;Fine\nb;;0;\nc;maybe;;\n;no;;\nd;;0.7;\n"
    text += "e;no;NA;\n"
    assert read_outcomes(text.encode("utf-16")) == [
        Judged("line 4", "a", Outcome(True, "check", 0.5, "Fine")),
        Judged("line 5", "b", Outcome(False, "check", 0.0), is_implied=True),
        Flaw("line 6", "`success` must be true or false, not 'maybe'."),
        Flaw("line 7", "The run's id is missing."),
        Judged("line 8", "d", Outcome(None, "check", 0.7)),
        Judged("line 9", "e", Outcome(False)),
    ]


def test_outcomes_need_a_column_for_the_run():
    with pytest.raises(Invalid, match="run_id"):
        read_outcomes(b"name,success\na,true\n")


def test_a_tau_run_keeps_its_id_when_whole_numbers_gain_a_point():
    runs = [{"task_id": n, "trial": n, "reward": 1, "traj": MESSAGES, "info": {}} for n in (2, 2.0)]
    first, second = read(json.dumps(runs))
    assert first.id == second.id and first.id.startswith("tau-task2-trial2-")
