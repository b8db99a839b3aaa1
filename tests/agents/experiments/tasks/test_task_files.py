from pathlib import Path

import pytest

from agents.experiments.tasks.graders import parse_grader
from agents.experiments.tasks.task_files import read_tasks
from playbooks.errors import Invalid
from tests.fixtures.workbooks import workbook

FAULTS = Path(__file__).parents[3] / "faults"


def read(source, grader="exact", split="test", **options):
    if isinstance(source, str):
        source = (FAULTS / source).read_bytes() if source.endswith(".csv") else source.encode()
    return read_tasks(source, "tasks", parse_grader(grader), split, **options)


def answers(found):
    return [task.target for task in found.whole()]


def test_choices_join_the_task_and_an_unused_column_is_named():
    found = read("tasks-choices-column.csv")
    assert found.whole()[0].input == (
        "Which is a metal?\n\nChoices:\n0. Wood\n1. Iron\n2. Glass\n\nAnswer with the choice's number."
    )
    assert answers(found) == ["1", "0"]
    assert found.warnings[0] == "No task holds what is under subject."


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("question,A,B,C,answer\nQ,Wood,Iron,,b\n", "A. Wood\nB. Iron\n\nAnswer with the choice's letter."),
        (
            "question,Option 1,Option 2,answer\nQ,Wood,Iron,2\n",
            "1. Wood\n2. Iron\n\nAnswer with the choice's number.",
        ),
        ('{"question": "Q", "options": ["Wood", "Iron"], "answer": "Iron"}', "Wood\nIron"),
        ('{"question": "Q", "choices": [1, 0], "answer": 1}', "1\n0"),
        ("question,choices,answer\nQ,['Wood' 'Iron'],Iron\n", "['Wood' 'Iron']"),
        ("question,choices,answer\nQ,a) Wood b) Iron,b\n", "a) Wood b) Iron"),
    ],
)
def test_choices_are_listed_as_the_answers_name_them(text, listed):
    assert read(text).whole()[0].input == f"Q\n\nChoices:\n{listed}"


@pytest.mark.parametrize(
    "source",
    [
        "tasks-expected-output-column.csv",
        "Prompt,Ground Truth\nCapital of Peru?,Lima\nCapital of Mali?,Bamako\n",
        "query,output,expected_output\nCapital of Peru?,Cusco,Lima\nCapital of Mali?,Gao,Bamako\n",
    ],
)
def test_other_programs_column_names_are_read(source):
    found = read(source)
    assert (found.whole()[0].input, answers(found)) == ("Capital of Peru?", ["Lima", "Bamako"])


def test_positions_are_read_as_a_spreadsheet_writes_them_and_a_stray_one_is_warned_of():
    text = "question,choices,answer\nQ,\"['Wood', 'Iron']\",{}\n"
    assert "1. Iron" in read(text.format("1.0")).whole()[0].input
    assert "Not every answer names" in read(text.format("#N/A")).warnings[0]


def test_a_missing_answer_is_not_taken_from_another_column():
    with pytest.raises(Invalid, match="Line 2: It has nothing under target"):
        read("input,expected,output\nA,,1\n").whole()


def test_columns_named_by_letters_are_not_always_choices():
    found = read("input,a,b,answer\nWhat is 3 + 4?,3,4,7\n")
    assert (found.whole()[0].input, found.warnings) == (
        "What is 3 + 4?",
        ["No task holds what is under a, b."],
    )


def test_a_promptfoo_check_is_read_only_by_the_grader_that_makes_it():
    assert answers(read("tasks-promptfoo-expected.csv", "contains")) == ["Lima", "Bamako"]
    with pytest.raises(Invalid, match=r"Line 3: 'contains: Bamako' is a promptfoo check.*grader contains"):
        read("tasks-promptfoo-expected.csv").whole()
    for check in ("not-contains: Gao", "is-json", "similar(0.8): Bamako"):
        with pytest.raises(Invalid, match="Write the right answer"):
            read(f"question,__expected\nQ,{check}\n", "contains").whole()
    assert answers(read("question,expected\nQ,python: 3.12\n")) == ["python: 3.12"]


@pytest.mark.parametrize("grader", ["exact", "numeric"])
def test_a_row_of_totals_is_left_out_with_a_warning(grader):
    found = read("tasks-total-row.csv", grader)
    assert answers(found) == ["1234.5", "17.25", "-3.75", "2500"]
    assert found.warnings == ["Line 6 is left out: it looks like a row of totals."]


def test_a_word_to_translate_is_no_total():
    assert answers(read("input,answer\nTotal,Gesamt\n")) == ["Gesamt"]


def test_a_files_own_splits_hold_unless_one_is_chosen():
    text = "input,answer,split\nA,1,Training\nB,2,test\n"
    assert [task.split for task in read(text, split="", otherwise="train").whole()] == ["train", "test"]
    assert "names other splits" in read(text, split="val").warnings[0]
    assert read("input,answer\nA,1\n", split="", otherwise="train").whole()[0].split == "train"
    book = workbook(Train=[["input", "answer"], ["A", 1]], Test=[["input", "answer"], ["B", 2]])
    assert [task.split for task in read(book, split="").whole()] == ["train", "test"]


def test_two_answers_to_one_task_are_warned_of():
    assert read("input,answer\nA,1\nA,2\n").warnings == ["The file gives more than one answer for 1 task."]
