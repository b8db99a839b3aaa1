"""The reader here is written from the grammar in docs/formats.md, and shares no code with the product."""

import json
import re

import pytest
from hypothesis import given, settings

from agents.gate.fields.text import compact, notes, parser
from tests.fixtures.tool_payloads import documents

STRING = r'"(?:[^"\\]|\\.)*"'
HEADER = re.compile(r"([\[{])(\d+) (lists of )?rows(?: by (.+?))?: (.*)\n")


def split(line, separator):
    """At each separator that is outside JSON's quotes. Only a piece that opens as JSON has any."""
    pieces = []
    while True:
        end = json.JSONDecoder().raw_decode(line)[1] if line[:1] in ('"', "[", "{") else 0
        cut = line.find(separator, end)
        if cut < 0:
            return [*pieces, line]
        pieces.append(line[:cut])
        line = line[cut + 1 :]


def cell(text):
    try:
        return json.loads(text)
    except ValueError:
        return text


def table_as_json(header, lines):
    bracket, count, grouped, by, names = header.groups()
    names = re.findall(rf'(?:{STRING}|[^|"])+', names)
    columns = [[json.loads(n) if n[0] == '"' else n for n in split(name, ".")] for name in names]
    groups, keys = [[]], []
    for line in lines:
        if not line:
            groups.append([])
            continue
        row = {}
        for name, column, text in zip(names, columns, split(line, "|"), strict=True):
            if name == "(key)":
                keys.append(cell(text))
            elif text:
                place = row
                for key in column[:-1]:
                    place = place.setdefault(key, {})
                place[column[-1]] = cell(text)
        groups[-1].append(row)
    value = groups if grouped else groups[0]
    assert len(value) == int(count)
    if bracket == "{":
        value = dict(zip([row[by] for row in value] if by else keys, value, strict=True))
    return json.dumps(value)


def read(text):
    """Replace each table by its JSON, and hand the result to the standard parser."""
    plain = ""
    while text:
        if header := HEADER.match(text):
            body, text = re.split(r"\n[\]}]", text[header.end() :], maxsplit=1)
            plain += table_as_json(header, body.split("\n"))
        else:
            token = re.match(f"{STRING}|.", text)[0]
            plain, text = plain + token, text[len(token) :]
    return json.loads(plain)


def exactly(value):
    """Tells 1 from 1.0 and true, which == does not."""
    return json.dumps(value, sort_keys=True)


@settings(max_examples=250)
@given(documents)
def test_the_text_is_lossless_and_never_longer_than_minified_json(value):
    text = compact.write(value)
    assert exactly(read(text)) == exactly(value)
    assert len(text) <= len(json.dumps(value, ensure_ascii=False, separators=(",", ":")))
    noted = notes.add_note(text, text + " " * 200, [("a",)], notes.new_ref())
    assert exactly(parser.from_transcript(text)) == exactly(parser.from_transcript(noted)) == exactly(value)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (
            [{"sku": "A-1", "price": {"net": 10, "tax": 2}}, {"sku": "007", "price": {"net": 7.5}}],
            '[2 rows: sku|price.net|price.tax\nA-1|10|2\n"007"|7.5|\n]',
        ),
        (
            {"c1": {"id": "c1", "brand": "a|b"}, "c2": {"id": "c2", "brand": None}},
            '{2 rows by id: id|brand\nc1|"a|b"\nc2|null\n}',
        ),
        (
            {"eu": {"replicas": 2, "healthy": True}, "us": {"replicas": 3, "healthy": False}},
            "{2 rows: (key)|replicas|healthy\neu|2|true\nus|3|false\n}",
        ),
        (
            [[{"stop_name": "Oslo"}, {"stop_name": "Bonn"}], [{"stop_name": "東京"}]],
            "[2 lists of rows: stop_name\nOslo\nBonn\n\n東京\n]",
        ),
        ([{"a": 1}, {"b": 2}, {"c": 3}], '[{"a":1},{"b":2},{"c":3}]'),
    ],
)
def test_each_layout_reads_as_documented(value, text):
    assert compact.write(value) == text
    assert read(text) == parser.from_transcript(text) == value


def test_real_payloads_survive(shared_data):
    files = sorted((shared_data / "payloads").glob("[gz]*.json"))
    values = [json.loads(file.read_text()) for file in files]
    assert sum("rows" in compact.write(value) for value in values) >= 4
    for value in values:
        assert exactly(read(compact.write(value))) == exactly(value)


@pytest.mark.parametrize(
    "text", ["[INFO] started", "[2 rows: a|b\n1", "{", "[1] a footnote", "{2 rows: a\n1\n}"]
)
def test_text_that_only_opens_like_a_table_is_not_data(text):
    assert parser.from_transcript(text) is None
