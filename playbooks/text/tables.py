"""Tables in, from CSV, TSV, JSON or JSON Lines as people save them, and CSV out."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from playbooks.errors import Invalid
from playbooks.limits import MAX_UNPACKED_BYTES, clean
from playbooks.text.files import Problem, json_records, read_text

DELIMITERS = ",;\t|"
# How far down a header may sit under titles, notes and empty rows.
HEADER_SEARCH_ROWS = 30

csv.field_size_limit(MAX_UNPACKED_BYTES)


@dataclass
class Row:
    """`number` is the line on which the row starts, or its position in a JSON array."""

    number: int
    values: dict[str, Any]
    unit: str = "line"

    @property
    def where(self) -> str:
        return f"{self.unit} {self.number}"

    def first(self, *columns: str) -> Any:
        """The value of the first of these columns that has one."""
        return next((self.values[name] for name in columns if self.values.get(name) not in (None, "")), None)


def read_rows(data: bytes, name: str = "", *, columns: Collection[str]) -> list[Row | Problem]:
    """Every row with all its columns, and a Problem for each bad one. `columns` finds the header.

    Column names are folded: `Run ID` and `runId` are `run_id`. CSV cells are text; JSON keeps its types.
    """
    known = list(dict.fromkeys(map(column_name, columns)))
    text = read_text(data)
    if not text.strip():
        raise Invalid(f"{name or 'The file'} is empty.")
    is_json = re.match(r"\s*(?:\{|\[\s*[{\]])", text) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name.lower())
    rows = list(_json_rows(text)) if is_json else _csv_rows(text, known)
    if rows is None or (rows and not any(isinstance(row, Row) and row.values.keys() & known for row in rows)):
        cause = f" ({rows[0]})" if rows and isinstance(rows[0], Problem) else ""
        raise Invalid(
            f"{name or 'The file'} has no column with one of these names: {', '.join(known)}.{cause}"
        )
    return rows


def write_csv(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, row) for row in rows)
    return out.getvalue()


def column_name(column: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _inert(cell: Any) -> Any:
    """A spreadsheet runs a cell that opens like a formula, unless an apostrophe comes first."""
    risky = isinstance(cell, str) and re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", cell)
    return f"'{cell}" if risky else cell


def _json_rows(text: str) -> Iterator[Row | Problem]:
    records = list(json_records(io.StringIO(text)))
    for record in records:
        if isinstance(record, Problem):
            yield record
        elif len(records) == 1 and (members := _array(record.value)) is not None:
            yield from (_json_row(number, member, "item") for number, member in enumerate(members, 1))
        else:
            yield _json_row(record.line, record.value, "line")


def _array(value: Any) -> list[Any] | None:
    if isinstance(value, dict):
        envelopes = ("items", "rows", "data", "tasks", "examples", "outcomes")
        value = next((value[name] for name in envelopes if isinstance(value.get(name), list)), None)
    return value if isinstance(value, list) else None


def _json_row(number: int, value: Any, unit: str) -> Row | Problem:
    if not isinstance(value, dict):
        return Problem(f"{unit} {number}", "Not a JSON object.")
    try:
        return Row(number, {column_name(column): cell for column, cell in clean(value).items()}, unit)
    except Invalid as error:
        return Problem(f"{unit} {number}", str(error))


def _find_header(text: str, known: list[str]) -> tuple[str, int] | None:
    """The delimiter and row that give the most known names, the widest and then the first such row."""
    candidates = [
        (len(matches), sum(map(bool, cells)), -position, -DELIMITERS.index(delimiter))
        for delimiter in DELIMITERS
        for position, cells in enumerate(islice(_reader(text, delimiter), HEADER_SEARCH_ROWS))
        if (matches := set(known).intersection(column_name(cell) for cell in cells if len(cell) < 100))
    ]
    if not candidates:
        return None
    _, _, position, delimiter = max(candidates)
    return DELIMITERS[-delimiter], -position


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _csv_rows(text: str, known: list[str]) -> list[Row | Problem] | None:
    found = _find_header(text, known)
    if found is None:
        return None
    delimiter, position = found
    reader = _reader(text, delimiter)
    header = [column_name(cell) for cell in next(islice(reader, position, None))]
    if twice := [column for column in known if header.count(column) > 1]:
        raise Invalid(f"The header on line {reader.line_num} has the column {twice[0]!r} twice.")
    lines = text.split("\n")
    rows: list[Row | Problem] = []
    end = reader.line_num
    for raw in reader:
        start, end = end + 1, reader.line_num
        cells = [cell.strip() for cell in raw]
        if not any(cells) or [column_name(cell[:100]) for cell in cells] == header:
            continue
        if any("\n" in cell for cell in raw) and not _quotes_close(
            "\n".join(lines[start - 1 : end]), delimiter
        ):
            rows.append(
                Problem(f"line {start}", f"A quote is not closed, and takes in all up to line {end}.")
            )
        elif any(cells[len(header) :]):
            advice = f"Put quotes around a cell that contains {delimiter!r}."
            rows.append(
                Problem(f"line {start}", f"It has {len(cells)} cells for {len(header)} columns. {advice}")
            )
        else:
            cells += [""] * (len(header) - len(cells))
            rows.append(
                Row(start, {column: cell for column, cell in zip(header, cells, strict=False) if column})
            )
    return rows


def _quotes_close(row: str, delimiter: str) -> bool:
    """A lenient reading lets one stray quote swallow the rows after it in silence."""
    try:
        list(_reader(row, delimiter, strict=True))
    except csv.Error:
        return False
    return True
