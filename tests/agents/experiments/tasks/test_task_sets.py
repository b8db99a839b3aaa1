import json
from pathlib import Path

import pytest

from agents.experiments import results
from agents.experiments.tasks import task_sets
from agents.experiments.tasks.graders import parse_grader
from agents.experiments.tasks.task_files import read_tasks
from agents.experiments.tasks.task_sets import Frame
from playbooks import catalog
from playbooks.errors import Conflict, Invalid, NotFound
from tests.fixtures.experiments import add_tasks, begin, conduct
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
        ("this,that\na,1\n", "test", "no column"),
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
        Path(__file__).parents[4] / "examples" / name for name in ("house-rules", "expense-claims")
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


def upload(playbook, text, **options):
    tasks = read_tasks(text.encode(), "tasks", EXACT, "test").whole()
    return task_sets.add_tasks(playbook, "capitals", tasks, ADMIN, EXACT, **options)


def current(task_set):
    return list(task_set.tasks.current().in_order().values_list("input", "target"))


def test_a_corrected_file_replaces_the_old_answer_in_its_place(playbook):
    upload(playbook, "input,answer,feedback\nPeru,Cusco,It was once.\nMali,Bamako,Since 1908.\n")
    corrected = "input,answer\nPeru,Lima\nMali,Bamako\nChad,N'Djamena\n"
    added = upload(playbook, corrected)
    assert str(added) == "Added 1 task to capitals, and corrected 1; 1 were there already."
    assert current(added.task_set) == [("Peru", "Lima"), ("Mali", "Bamako"), ("Chad", "N'Djamena")]
    assert [task.feedback for task in added.task_set.tasks.current().in_order()] == ["", "Since 1908.", ""]
    assert (upload(playbook, corrected).repeats, task_sets.with_counts(playbook.task_sets).get().test) == (
        3,
        3,
    )


def test_a_file_clears_a_second_answer_that_the_set_had(playbook):
    upload(playbook, "input,answer\nPeru,Cusco\nPeru,Lima\n")
    assert current(upload(playbook, "input,answer\nPeru,Lima\n").task_set) == [("Peru", "Lima")]


def test_other_tool_results_or_another_run_make_another_task(playbook):
    for state, answer in (("paid", "yes"), ("open", "no")):
        row = {"input": "Refund?", "answer": answer, "tool_results": {"look": state}}
        task_set = upload(playbook, json.dumps(row)).task_set
    for reply in ("A", "B"):
        run = report(playbook, "Refund?", success=True, reply=reply)
        task_sets.add_tasks(
            playbook, "capitals", task_sets.from_runs([run], EXACT, "test").whole(), ADMIN, EXACT
        )
    assert [target for _, target in current(task_set)] == ["yes", "no", "A", "B"]


@pytest.mark.slow
def test_past_results_stay_true_and_the_next_experiment_uses_the_corrections(playbook, desk):
    first = conduct(playbook, desk, "eval")
    before = results.as_csv(first)
    edited, removed, kept = first.task_ids["test"]
    version = task_sets.edit_task(desk, edited, {"target": "Corrected"}, ADMIN).pk
    task_sets.remove_task(desk, removed, ADMIN)
    assert results.as_csv(first) == before
    second = conduct(playbook, desk, "eval")
    assert second.task_ids["test"] == [version, kept]
    assert "Corrected" in results.as_csv(second)


def test_an_edit_changes_only_what_its_author_changed(playbook):
    task_set = upload(playbook, "input,answer\nPeru,Cusco\n").task_set
    seen = task_set.tasks.get().pk
    for _ in range(2):
        task_sets.edit_task(task_set, seen, {"input": "Peru", "target": "Lima"}, ADMIN, seen)
    task_sets.edit_task(task_set, seen, {"input": "Capital of Peru?", "target": "Cusco"}, ADMIN, seen)
    assert (current(task_set), task_set.tasks.count()) == ([("Capital of Peru?", "Lima")], 3)
    with pytest.raises(Conflict, match="target to “Lima”"):
        task_sets.edit_task(task_set, seen, {"target": "Quito"}, ADMIN, seen)
    with pytest.raises(Conflict, match="since edited"):
        task_sets.remove_task(task_set, seen, ADMIN, seen)
    with pytest.raises(Invalid, match="no answer"):
        task_sets.edit_task(task_set, seen, {"target": " "}, ADMIN)


def test_erasing_a_run_takes_every_version_of_its_task(playbook, api):
    run = report(playbook, "My card is 1234", success=True, id="r1")
    tasks = task_sets.from_runs([run], EXACT, "test").whole()
    task_set = task_sets.add_tasks(playbook, "calls", tasks, ADMIN, EXACT).task_set
    task_sets.edit_task(task_set, tasks[0].pk, {"target": "Refunded."}, ADMIN)
    api.delete("runs/r1")
    assert not task_set.tasks.exists()
