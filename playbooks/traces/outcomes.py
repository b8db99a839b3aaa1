"""Outcomes for runs that are already stored, from a table."""

from dataclasses import dataclass

from playbooks.errors import Invalid
from playbooks.text.files import Problem
from playbooks.text.tables import Row, read_rows
from playbooks.traces.trace import Outcome, read_outcome, read_score, usable_id

ID = ("run_id", "run", "trace_id", "id")
SUCCESS = ("success", "outcome", "passed", "result", "correct")
SCORE = ("score", "reward")
NO_SCORE = ("na", "n/a", "#n/a")  # How R and spreadsheets write an empty cell.
FEEDBACK = ("feedback", "comment", "reason", "notes", "note")
EXPECTED = ("expected", "expected_answer", "expected_output")


@dataclass
class Judged:
    where: str
    id: str
    outcome: Outcome

    @property
    def usable_id(self) -> str:
        return usable_id(self.id)


def read_outcomes(data: bytes, name: str = "") -> list[Judged | Problem]:
    rows = read_rows(data, name, columns=[*ID, *SUCCESS, *SCORE, *FEEDBACK, *EXPECTED, "source"])
    present = {column for row in rows if isinstance(row, Row) for column in row.values}
    for needed in (ID, SUCCESS + SCORE):
        if rows and present.isdisjoint(needed):
            raise Invalid(f"{name or 'The file'} needs one of these columns: {', '.join(needed)}.")
    return [row if isinstance(row, Problem) else _read_row(row) for row in rows]


def _read_row(row: Row) -> Judged | Problem:
    run_id = row.first(*ID)
    if run_id is None:
        return Problem(row.where, "The run's id is missing.")
    try:
        return Judged(row.where, str(run_id).strip(), _outcome(row))
    except Invalid as error:
        return Problem(row.where, str(error))


def _outcome(row: Row) -> Outcome:
    success, stated = row.first(*SUCCESS), row.first(*SCORE)
    score = None if str(stated).lower() in NO_SCORE else read_score(stated)
    # Any other score would need a threshold, which only the file's author knows.
    if success is None and score in (0, 1):
        success = bool(score)
    fields = {
        "success": success,
        "score": score,
        "feedback": row.first(*FEEDBACK),
        "expected": row.first(*EXPECTED),
        "source": row.first("source"),
    }
    return read_outcome(fields | success if isinstance(success, dict) else fields)
