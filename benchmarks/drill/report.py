"""The drill's result, as text."""

from collections import Counter

from benchmarks.drill.ledger import Ledger
from benchmarks.drill.record import Record

SHOWN = 10  # Breaches, for each check.


def show(ledger: Ledger, record: Record, failed: int, breaches: dict[str, list[str]]) -> None:
    print("The model is a stand-in.\n")
    print("| Fault | Runs in flight | Hits | Contexts served | Slowest | Next run reflected after |")
    print("|---|---|---|---|---|---|")
    for fault in ledger.faults:
        served = f"{len(fault.contexts)} of {len(fault.contexts) + fault.contexts_missed}"
        contexts = f"{served} | {max(fault.contexts, default=0):.2f} s" if fault.is_outage else " | "
        recovery = "never" if fault.recovery is None else f"{fault.recovery:.1f} s"
        print(f"| {fault.name} | {fault.unfinished:,} | {fault.hits} | {contexts} | {recovery} |")
    decided = Counter(decision.status for decision in ledger.decisions.values())
    print(
        f"\nAcknowledged: {len(ledger.runs):,} runs, {decided['approved']} approvals and "
        f"{decided['rejected']} rejections. Lessons proposed: {len(record.deltas)}.\n"
        f"Requests sent again: {len(ledger.repeats)}. "
        f"Jobs cut short: {sum(job['crashes'] for job in record.jobs)}. Runs failed and retried: {failed}.\n"
    )
    for name, found in breaches.items():
        print(f"{f'FAILED ({len(found)})' if found else 'ok'}: {name.replace('_', ' ')}")
        for breach in found[:SHOWN]:
            print(f"    {breach}")
