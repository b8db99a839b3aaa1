import io
from datetime import date

import pytest

from playbooks import limits
from playbooks.errors import Invalid, TooLarge
from playbooks.runs.ingest import ingest_file
from playbooks.text.tables import read_rows
from tests.fixtures.playbooks import ADMIN, fresh, report
from tests.fixtures.workbooks import workbook


def read(data):
    return read_rows(data, "book.xlsx", columns=["question", "answer"])


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (14.0, "14"),
        (0.1 + 0.2, "0.3"),
        ((0.075, "0.0%"), "7.5%"),
        ((7, "000"), "007"),
        ((5, '0"%"'), "5"),
        (date(2025, 3, 1), "2025-03-01"),
        (True, "TRUE"),
        ("two\nlines ", "two\nlines"),
        ("=1+1", ""),
    ],
)
def test_a_cell_is_read_as_text(cell, text):
    [row] = read(workbook(Sheet=[["My tasks"], [], [None, "Question", "Answer"], [None, "Q", cell]]))
    assert (row.where, row.values) == ("row 4", {"question": "Q", "answer": text})


def test_every_sheet_with_the_columns_is_read():
    head = ["question", "answer"]
    rows = read(
        workbook(Notes=[["Question"], ["Why?"]], May=[head, ["A", 1]], June=[head, [], ["B", 2, "x"]])
    )
    assert [row.where for row in rows] == ["row 2 of the sheet May", "row 3 of the sheet June"]
    assert rows[1].message == "It has a cell under no heading."


@pytest.mark.parametrize(
    "data", [workbook(Sheet=[["question"]])[:900], b"\xd0\xcf\x11\xe0 an old .xls"], ids=["cut", "xls"]
)
def test_an_unreadable_workbook_is_refused_with_advice(data):
    with pytest.raises(Invalid, match="Save it as"):
        read(data)


def test_a_workbook_that_unpacks_too_far_is_refused(monkeypatch):
    data = workbook(Sheet=[["question"], ["x" * 30_000]])
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", 20_000)
    with pytest.raises(TooLarge):
        read(data)


def test_outcomes_come_from_a_workbook(playbook):
    run = report(playbook, id="17")
    data = workbook(Sheet=[["Run ID", "Passed", "Score"], [17, False, (0.25, "0%")]])
    assert ingest_file(lambda: playbook, io.BytesIO(data), "results.xlsx", ADMIN).judged == 1
    assert (fresh(run).success, run.score) == (False, 0.25)
