"""The drill's result, as text."""

from collections import Counter

from benchmarks.drill.ledger import Ledger
from benchmarks.drill.record import Record

SHOWN = 10  # Breaches, for each check.
HEADINGS = (
    "Fault",
    "Runs in flight",
    "Hits",
    "Jobs cut",
    "Requests cut",
    "Contexts served",
    "Slowest",
    "Learning again after",
)


def _row(*cells: object) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def show(ledger: Ledger, record: Record, failed: int, breaches: dict[str, list[str]]) -> None:
    print("The model is a stand-in.\n")
    print(_row(*HEADINGS))
    print("|---" * len(HEADINGS) + "|")
    for fault in ledger.faults:
        cut = [request.path for request in ledger.unanswered if request.is_cut_by(fault)]
        served = f"{len(fault.contexts)} of {len(fault.contexts) + fault.contexts_missed}"
        contexts = (served, f"{max(fault.contexts, default=0):.2f} s") if fault.is_outage else ("", "")
        recovery = "never" if fault.recovery is None else f"{fault.recovery:.0f} s"
        print(
            _row(
                fault.name, f"{fault.unfinished:,}", fault.hits, fault.jobs_cut, len(cut), *contexts, recovery
            )
        )
    repeated = Counter(request.path.rpartition("/")[2] for request in ledger.unanswered)
    decided = Counter(decision.status for decision in ledger.decisions.values())
    print(
        f"\nAcknowledged: {len(ledger.runs):,} runs, {decided['approved']} approvals and "
        f"{decided['rejected']} rejections. Lessons proposed: {len(record.deltas)}.\n"
        f"Sent again: {repeated['runs']} runs and {repeated['approve'] + repeated['reject']} decisions. "
        f"Runs that garbage failed, then retried: {failed}.\n"
    )
    for name, found in breaches.items():
        print(f"{f'FAILED ({len(found)})' if found else 'ok'}: {name.replace('_', ' ')}")
        for breach in found[:SHOWN]:
            print(f"    {breach}")
