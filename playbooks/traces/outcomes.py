"""Outcomes for runs that are already stored, from a table."""

from dataclasses import dataclass

from playbooks.errors import Invalid
from playbooks.text.files import Flaw
from playbooks.text.tables import Row, read_rows
from playbooks.traces.trace import Outcome, read_outcome, usable_id

ID = ("run_id", "run", "trace_id", "id")
SUCCESS = ("success", "outcome", "passed", "result", "correct")
SCORE = ("score", "reward")
RATING = "rating"  # A score, where the row has nothing better. A rating of 1 is never taken for a success.
FEEDBACK = ("feedback", "comment", "reason", "notes", "note")
EXPECTED = ("expected", "expected_answer", "expected_output")


@dataclass
class Judged:
    where: str
    id: str
    outcome: Outcome
    is_implied: bool = False  # Its success was read from a score of 0 or 1, and a playbook may know better.

    @property
    def usable_id(self) -> str:
        return usable_id(self.id)


def read_outcomes(data: bytes, name: str = "") -> list[Judged | Flaw]:
    rows = read_rows(data, name, columns=[*ID, *SUCCESS, *SCORE, RATING, *FEEDBACK, *EXPECTED, "source"])
    present = {column for row in rows if isinstance(row, Row) for column in row.values}
    for needed in (ID, (*SUCCESS, *SCORE, RATING)):
        if rows and present.isdisjoint(needed):
            raise Invalid(f"{name or 'The file'} needs one of these columns: {', '.join(needed)}.")
    found = [row if isinstance(row, Flaw) else _read_row(row) for row in rows]
    scored = [row for row in found if isinstance(row, Judged) and row.outcome.score is not None]
    # Among ratings from 1 to 5, a 1 is no success.
    if all(0 <= (row.outcome.score or 0) <= 1 for row in scored) and not present.isdisjoint(SCORE):
        for row in scored:
            if row.outcome.success is None and row.outcome.score in (0, 1):
                row.outcome.success, row.is_implied = bool(row.outcome.score), True
    return found


def _read_row(row: Row) -> Judged | Flaw:
    run_id = row.first(*ID)
    if run_id is None:
        return Flaw(row.where, "The run's id is missing.")
    try:
        return Judged(row.where, str(run_id).strip(), _outcome(row))
    except Invalid as error:
        return Flaw(row.where, str(error))


def _outcome(row: Row) -> Outcome:
    success = row.first(*SUCCESS)
    fields = {
        "success": success,
        "score": row.first(*SCORE, RATING) if success is None else row.first(*SCORE),
        "feedback": row.first(*FEEDBACK),
        "expected": row.first(*EXPECTED),
        "source": row.first("source"),
    }
    return read_outcome(fields | success if isinstance(success, dict) else fields)
