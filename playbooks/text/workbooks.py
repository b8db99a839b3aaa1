"""An Excel workbook's sheets as rows of text, much as saving each one as CSV would write them."""

import io
import re
import warnings
from datetime import date, datetime, time
from typing import Any
from zipfile import ZipFile

from playbooks.errors import Invalid, TooLarge
from playbooks.limits import clean
from playbooks.text.files import check_unpacked_size

MOST_CELLS = 5_000_000  # A small file can place one cell very far from the others.
_ZIP_MAGIC, _OLD_EXCEL_MAGIC = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP_MAGIC, _OLD_EXCEL_MAGIC))


def read_sheets(data: bytes) -> dict[str, list[list[str]]]:
    """The visible sheets, by name. A formula gives the result that was saved with it, and is never run."""
    try:
        with ZipFile(io.BytesIO(data)) as packed:
            check_unpacked_size(sum(member.file_size for member in packed.infolist()))
        with warnings.catch_warnings(action="ignore"):  # They are about styles and extensions.
            return _sheets(data)
    except TooLarge:
        raise
    except Exception as error:  # The zip, XML and workbook readers share no base class.
        raise Invalid(
            "The file is not a readable .xlsx workbook. Save it as .xlsx with no password, or as CSV."
        ) from error


def _sheets(data: bytes) -> dict[str, list[list[str]]]:
    from openpyxl import load_workbook  # Slow to import, and few processes ever need it.

    book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
    sheets: dict[str, list[list[str]]] = {}
    cells = 0
    for sheet in (sheet for sheet in book.worksheets if sheet.sheet_state == "visible"):
        sheet.reset_dimensions()  # Some programs state a size that leaves rows out.
        rows = sheets[clean(sheet.title)] = []
        for row in sheet.iter_rows():
            cells += 1 + len(row)
            if cells > MOST_CELLS:
                raise TooLarge(f"The workbook has more than {MOST_CELLS:,} cells. Split it.")
            rows.append([_text(cell.value, cell.number_format or "") for cell in row])
    return sheets


def _text(value: Any, number_format: str) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, (int, float)):
        if "%" in re.sub(r'"[^"]*"|\\.', "", number_format):
            return f"{value * 100:.15g}%"
        # Excel shows 15 digits, which hides the error in a sum such as 0.1 + 0.2.
        plain = str(value) if isinstance(value, int) else f"{value:.15g}"
        return plain.zfill(len(number_format)) if set(number_format) == {"0"} else plain
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, (date, time)):
        return value.isoformat()
    # Excel stores a carriage return as this escape, which the library leaves in place.
    return "" if value is None else clean(str(value).replace("_x000D_", ""))
