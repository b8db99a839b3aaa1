import json
from pathlib import Path

import pytest

from agents.experiments import task_sets
from agents.experiments.graders import parse_grader
from agents.experiments.task_files import read_tasks
from agents.experiments.task_sets import Frame
from playbooks import catalog
from playbooks.errors import Conflict, Invalid, NotFound
from tests.fixtures.experiments import add_tasks, begin
from tests.fixtures.playbooks import ADMIN, report

EXACT = parse_grader("exact")


def read(text, name="tasks", grader=EXACT, split="train"):
    return [(task.input, task.target) for task in read_tasks(text.encode(), name, grader, split).whole()]


@pytest.mark.parametrize(
    "text",
    [
        '{"input": "Wie viel?", "target": 0}\n',
        '[{"Question": "Wie viel?", "Answer": "0"}]',
        "\ufeffMy tasks\r\n\r\nContext;Expected\r\nWie viel?;0\r\n",
    ],
)
def test_each_format_and_column_name_reads_alike(text):
    assert read(text) == [("Wie viel?", "0")]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (
            ["(12.25)", "12.25-", "15,000", "$1,234.50", "3.142"],
            ["-12.25", "-12.25", "15000", "1234.50", "3.142"],
        ),
        (["1.234,5 €", "15.000", "1\xa0234,5", "3,142"], ["1234.5", "15000", "1234.5", "3.142"]),
    ],
)
def test_numbers_are_read_as_the_file_writes_them(written, meant):
    rows = "".join(f"Q{n};{number}\n" for n, number in enumerate(written))
    assert [target for _, target in read(f"input;answer\n{rows}", grader=parse_grader("numeric"))] == meant


def test_a_number_that_the_file_leaves_ambiguous_is_refused():
    with pytest.raises(Invalid, match="Line 2: The answer 1,234 is ambiguous"):
        read("input;answer\nQ;1,234\n", grader=parse_grader("numeric"))


def test_a_passage_and_its_question_are_both_kept():
    assert read('{"context": "Tom is 4.", "question": "Age?", "answer": ["a", "b"]}') == [
        ("Tom is 4.\n\nAge?", "a, b")
    ]


@pytest.mark.parametrize(
    ("text", "split", "cause"),
    [
        ("input,answer\nfine,1\nno answer,\n", "test", "Line 3: It has nothing under target"),
        ("input,answer\n,1\n", "test", "nothing under input"),
        ("input,answer\na,1\n", "", "split must be"),
        ("input,answer\n", "test", "no tasks"),
        ("prompt,label\na,1\n", "test", "no column"),
        ("input,answer,tools\na,1,{\n", "test", "not JSON"),
    ],
)
def test_a_bad_row_stops_the_file_and_is_named(text, split, cause):
    with pytest.raises(Invalid, match=cause):
        read(text, split=split)


@pytest.mark.parametrize(
    ("name", "grader", "count"),
    [("formula_test.jsonl", "numeric", 100), ("finer_train.jsonl.gz", "list", 300)],
)
def test_the_public_sets_load_as_they_are(shared_data, name, grader, count):
    data = (shared_data / "tasks" / name).read_bytes()
    assert len(read_tasks(data, name, parse_grader(grader), "test").whole()) == count


def test_the_examples_load_and_share_no_task_between_splits():
    for folder in (
        Path(__file__).parents[3] / "examples" / name for name in ("house-rules", "expense-claims")
    ):
        train, test = (dict(read(next(folder.glob(f"{split}.*")).read_text())) for split in ("train", "test"))
        assert len(test) >= 20 and not train.keys() & test.keys()


def test_adding_twice_adds_once_and_a_used_set_keeps_its_grader(playbook, desk):
    assert add_tasks([("Asking about my parcel", "K4")], "train").tasks.count() == 6
    with pytest.raises(Invalid, match="does not suit"):
        add_tasks([("How many?", "3")], "train", grader="numeric")
    begin(playbook, desk)
    with pytest.raises(Conflict, match="are fixed"):
        add_tasks([("New", "K4")], "train", grader="contains")


def test_a_playbooks_set_is_its_own(playbook):
    add_tasks([("Private", "1")], "test", playbook=playbook)
    with pytest.raises(NotFound):
        task_sets.get_task_set(catalog.create_playbook("other", ADMIN), "desk")


def test_only_a_verified_success_gives_an_expected_answer(playbook):
    call = {"id": "c", "type": "function", "function": {"name": "look", "arguments": '{"id": 7}'}}
    messages = [
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "paid"},
        {"role": "assistant", "content": "Refunded."},
    ]
    runs = [
        report(playbook, "A", success=True, messages=messages),
        report(playbook, "B", success=True, source="model"),
    ]
    reading = task_sets.from_runs(runs, parse_grader("tools"), "test")
    assert json.loads(reading.tasks[0].target) == [{"name": "look", "arguments": {"id": 7}}]
    assert reading.tasks[0].tool_results == [{"name": "look", "arguments": {"id": 7}, "result": "paid"}]
    assert "not a verified success" in reading.problems[0].message
    assert [t.target for t in task_sets.from_runs(runs, parse_grader("judge"), "test").whole()] == [
        "Refunded.",
        "",
    ]


def test_the_frame_is_the_whole_sentences_that_all_tasks_share():
    tasks = [f"Route it.\nTicket: My {thing} broke. Reply with a code." for thing in ("tap", "toy", "tv")]
    assert Frame.of(tasks).inside(tasks[0]) == "My tap broke."
    assert Frame.of(tasks[:2]).inside(tasks[0]) == tasks[0]
