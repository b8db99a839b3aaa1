import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from playbooks import limits
from playbooks.errors import Invalid, TooLarge
from playbooks.text.files import Flaw
from playbooks.text.tables import Row, read_rows, write_csv

CLEAN = 'input,target\n"café, please",4\ntea,5\n'


def read(data):
    return read_rows(data if isinstance(data, bytes) else data.encode(), "t", columns=["input", "target"])


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        gzip.compress(CLEAN.encode()),
        CLEAN.replace("\n", "\r\n"),
        "sep=;\nInput;TARGET;\ncafé, please;4;\n;;\n\ntea;5;\n",
        "Input\n\n Input \tTarget\ncafé, please\t4\ntea\t5",
        '{"Input": "café, please", "target": "4"}\n\n{"input": "tea", "target": "5"}\n',
        '[\n{"input": "café, please", "target": "4"},\n{"input": "tea", "target": "5"}\n]',
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(data):
    assert [row.values for row in read(data)] == [
        {"input": "café, please", "target": "4"},
        {"input": "tea", "target": "5"},
    ]


def test_rows_are_numbered_by_the_line_they_start_on():
    assert [row.number for row in read('Title\ninput\n"a\nb"\n\nc\n')] == [3, 6]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("input,target\na,1\nb,c,2\n", "3 cells for 2 columns"),
        ('input,target\na,1\n"b,2\nc,3\n', "quote is not closed"),
        ('\n{"input": "a"}\n{"input": \n', "cut off"),
    ],
)
def test_a_bad_row_is_reported_and_the_rest_load(text, cause):
    good, bad = read(text)
    assert isinstance(good, Row) and isinstance(bad, Flaw)
    assert bad.where == "line 3" and cause in bad.message


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("", "empty"),
        ("a,b\n1,2", "input, target"),
        ("input,Input\n1,2", "twice"),
        (b"PK\x03\x04", "not a readable .xlsx"),
    ],
)
def test_an_unreadable_table_is_refused_with_the_cause(data, cause):
    with pytest.raises(Invalid, match=cause):
        read(data)


def test_a_gzip_file_is_not_unpacked_past_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", limits.MEGABYTE)
    with pytest.raises(TooLarge, match="1 MB"):
        read(gzip.compress(b"a" * 2 * limits.MEGABYTE))


def test_text_cannot_become_a_formula_and_numbers_stay_numbers():
    assert write_csv(["a"], [["=1+1"], [" @x"], ["-2"], [-2]]) == "a\r\n'=1+1\r\n' @x\r\n'-2\r\n-2\r\n"


@given(st.lists(st.tuples(*[st.text('ab,;"\n\t|é中').map("<{}>".format)] * 2)))
def test_written_rows_read_back(rows):
    assert [tuple(row.values.values()) for row in read(write_csv(["input", "target"], rows))] == rows


@pytest.mark.parametrize(("name", "rows"), [("formula_train.jsonl", 500), ("finer_val.jsonl.gz", 100)])
def test_real_task_sets_load(shared_data, name, rows):
    found = read_rows((shared_data / "tasks" / name).read_bytes(), name, columns=["context", "target"])
    assert sum(bool(row.first("context") and row.first("target")) for row in found) == rows
