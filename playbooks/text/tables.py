"""Tables in, from Excel, CSV, TSV, JSON or JSON Lines as people save them, and CSV out."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from playbooks.errors import Invalid
from playbooks.limits import MAX_UNPACKED_BYTES, clean
from playbooks.text import workbooks
from playbooks.text.files import Flaw, json_records, read_text, unpack

DELIMITERS = ",;\t|"
# How far down a header may sit under titles, notes and empty rows.
HEADER_SEARCH_ROWS = 30

csv.field_size_limit(MAX_UNPACKED_BYTES)


@dataclass
class Row:
    """`number` is the line on which the row starts, or its position in a sheet or a JSON array."""

    number: int
    values: dict[str, Any]
    unit: str = "line"
    headings: Mapping[str, str] = field(default_factory=dict, compare=False)  # As the file spells them.
    sheet: str = ""  # Its name, if the workbook has several.

    @classmethod
    def of(cls, number: int, cells: Mapping[str, Any], unit: str, sheet: str = "") -> "Row":
        """From cells under their headings."""
        headings = {column_name(heading): heading for heading in cells}
        return cls(
            number, {name: cells[heading] for name, heading in headings.items()}, unit, headings, sheet
        )

    @property
    def where(self) -> str:
        return f"{self.unit} {self.number}" + (f" of the sheet {self.sheet}" if self.sheet else "")

    def first(self, *columns: str) -> Any:
        """The value of the first of these columns that has one."""
        return next((self.values[name] for name in columns if self.values.get(name) not in (None, "")), None)


def read_rows(data: bytes, name: str = "", *, columns: Collection[str]) -> list[Row | Flaw]:
    """Every row with all its columns, and a Flaw for each bad one. `columns` finds the header.

    Column names are folded: `Run ID` and `runId` are `run_id`. Only JSON has cells that are not text.
    """
    known = list(dict.fromkeys(map(column_name, columns)))
    data = unpack(data)
    rows = _workbook_rows(data, known) if workbooks.is_workbook(data) else _text_rows(data, name, known)
    if rows is None or (rows and not any(isinstance(row, Row) and row.values.keys() & known for row in rows)):
        cause = f" ({rows[0]})" if rows and isinstance(rows[0], Flaw) else ""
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


def _text_rows(data: bytes, name: str, known: list[str]) -> list[Row | Flaw] | None:
    text = read_text(data)
    if not text.strip():
        raise Invalid(f"{name or 'The file'} is empty.")
    is_json = re.match(r"\s*(?:\{|\[\s*[{\]])", text) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name.lower())
    return list(_json_rows(text)) if is_json else _csv_rows(text, known)


def _workbook_rows(data: bytes, known: list[str]) -> list[Row | Flaw] | None:
    """The rows of every sheet that has a header."""
    sheets = workbooks.read_sheets(data)
    headers = {title: best for title, rows in sheets.items() if (best := _best_header(rows, known))}
    if not headers:
        return None
    # Beside a real table, one known word on a sheet of notes is no header.
    least = min(2, max(matches for matches, _, _ in headers.values()))
    found: list[Row | Flaw] = []
    for title, (matches, _, position) in headers.items():
        if matches >= least:
            headings, *body = sheets[title][-position:]
            header = _Header(headings, known, f"row {1 - position}")
            for number, raw in enumerate(body, 2 - position):
                if cells := header.cells(raw):
                    row = header.row(number, cells, "row", title if len(sheets) > 1 else "")
                    is_long = any(cells[len(headings) :])
                    found.append(Flaw(row.where, "It has a cell under no heading.") if is_long else row)
    return found


class _Header:
    def __init__(self, headings: Sequence[str], known: list[str], where: str) -> None:
        self.names = [column_name(heading) for heading in headings]
        self.headings = {name: heading.strip() for name, heading in zip(self.names, headings, strict=True)}
        if twice := [column for column in known if self.names.count(column) > 1]:
            raise Invalid(f"The header on {where} has the column {twice[0]!r} twice.")

    def cells(self, raw: Sequence[str]) -> list[str]:
        """At least one for each column. There are none for an empty row, or for the header again."""
        cells = [cell.strip() for cell in raw]
        if not any(cells) or [column_name(cell[:100]) for cell in cells] == self.names:
            return []
        return cells + [""] * (len(self.names) - len(cells))

    def row(self, number: int, cells: Sequence[str], unit: str, sheet: str = "") -> Row:
        values = {name: cell for name, cell in zip(self.names, cells, strict=False) if name}
        return Row(number, values, unit, self.headings, sheet)


def _json_rows(text: str) -> Iterator[Row | Flaw]:
    records = list(json_records(io.StringIO(text)))
    for record in records:
        if isinstance(record, Flaw):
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


def _json_row(number: int, value: Any, unit: str) -> Row | Flaw:
    if not isinstance(value, dict):
        return Flaw(f"{unit} {number}", "Not a JSON object.")
    try:
        return Row.of(number, clean(value), unit)
    except Invalid as error:
        return Flaw(f"{unit} {number}", str(error))


def _best_header(rows: Iterable[Sequence[str]], known: list[str]) -> tuple[int, int, int] | None:
    """The row with the most known names, the widest and then the first: those counts, and minus its index."""
    candidates = [
        (len(matches), sum(map(bool, cells)), -position)
        for position, cells in enumerate(islice(rows, HEADER_SEARCH_ROWS))
        if (matches := set(known).intersection(column_name(cell) for cell in cells if len(cell) < 100))
    ]
    return max(candidates, default=None)


def _find_header(text: str, known: list[str]) -> tuple[str, int] | None:
    """The delimiter that gives the best header, and that row's index."""
    candidates = [
        (*best, -DELIMITERS.index(delimiter))
        for delimiter in DELIMITERS
        if (best := _best_header(_reader(text, delimiter), known))
    ]
    if not candidates:
        return None
    _, _, position, delimiter = max(candidates)
    return DELIMITERS[-delimiter], -position


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    return csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)


def _csv_rows(text: str, known: list[str]) -> list[Row | Flaw] | None:
    found = _find_header(text, known)
    if found is None:
        return None
    delimiter, position = found
    reader = _reader(text, delimiter)
    headings = next(islice(reader, position, None))
    header = _Header(headings, known, f"line {reader.line_num}")
    lines = text.split("\n")
    rows: list[Row | Flaw] = []
    end = reader.line_num
    for raw in reader:
        start, end = end + 1, reader.line_num
        if not (cells := header.cells(raw)):
            continue
        if any("\n" in cell for cell in raw) and not _quotes_close(
            "\n".join(lines[start - 1 : end]), delimiter
        ):
            rows.append(Flaw(f"line {start}", f"A quote is not closed, and takes in all up to line {end}."))
        elif any(cells[len(headings) :]):
            advice = f"Put quotes around a cell that contains {delimiter!r}."
            rows.append(
                Flaw(f"line {start}", f"It has {len(cells)} cells for {len(headings)} columns. {advice}")
            )
        else:
            rows.append(header.row(start, cells, "line"))
    return rows


def _quotes_close(row: str, delimiter: str) -> bool:
    """A lenient reading lets one stray quote swallow the rows after it in silence."""
    try:
        list(_reader(row, delimiter, strict=True))
    except csv.Error:
        return False
    return True
