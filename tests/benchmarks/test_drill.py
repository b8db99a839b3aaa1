"""Each of the drill's checks fails on a doctored record. The drill itself is `python -m benchmarks.drill`."""

import pytest
from django.db import connection

from benchmarks.drill import checks, record
from benchmarks.drill.ledger import Decision, Fault, Ledger, Unanswered
from benchmarks.drill.record import Record

CHECKS = {check.__name__: check for check in [checks.runs_end, *checks.FINAL]}
APPROVED, REJECTED, WAITING = (f"For a case of the type shared-{n}, do this." for n in range(3))
GARBAGE = "The model gave no usable reply in 3 tries."


def sound():
    """Four runs that teach three lessons, through a kill and an outage."""
    numbers = (0, 8, 16, 17)
    ledger = Ledger(
        keys=["a", "b", "c"],
        runs={number: ["a", "b", "c"] for number in numbers},
        sides={2, 3},
        draws={0: [2], 16: [3, 3, 3]},
        after_halt=[2, 2],
        decisions={1: Decision("approved", APPROVED, 4), 2: Decision("rejected", REJECTED)},
        faults=[
            Fault(
                "kill", 3, 3, hits=1, cuts=("jobs", "requests"), jobs_cut=1, began=10, ended=12, recovery=3
            ),
            Fault("outage", 3, 4, hits=9, began=20, ended=32, is_outage=True, contexts=[0.1], recovery=0),
        ],
        unanswered=[Unanswered("/runs", 9.9, 10.1)],
    )
    counters = ("key", "content", "served", "cited", "helpful", "harmful")
    entries = [
        ("a", "A", 4, 2, 2, 0),
        ("b", "B", 4, 3, 2, 0),
        ("c", "C", 4, 3, 1, 1),
        ("d", APPROVED, 0, 0, 0, 0),
    ]
    fields = ("id", "status", "content", "support", "runs", "releases")
    deltas = [
        (1, "approved", APPROVED, 1, [0], [4]),
        (2, "rejected", REJECTED, 1, [8], []),
        (3, "pending", WAITING, 2, [17, 16], []),
    ]
    return ledger, Record(
        runs=[
            {"number": n, "status": "reflected", "error": "", "has_transcript": True}
            | ({"messages": 6, "turns": 3} if n == 16 else {"messages": 2, "turns": 0})
            for n in numbers
        ],
        canaries=[{"status": "stopped", "baseline": 2}, {"status": "halted", "baseline": 2}],
        entries=[dict(zip(counters, entry, strict=True)) for entry in entries],
        deltas=[dict(zip(fields, delta, strict=True)) for delta in deltas],
        decisions=[{"action": "approve"}, {"action": "reject"}],
        jobs=[{"id": 1, "kind": "reflect", "status": "done", "error": ""}],
        settings=[{"name": "fsync", "setting": "on"}],
    )


def change(item, **values):
    (item if isinstance(item, dict) else vars(item)).update(values)


def fail_by_garbage(ledger, found):
    ledger.garbled.add(0)
    change(found.runs[0], status="failed", error=GARBAGE)
    change(found.jobs[0], status="failed", error=GARBAGE)


DOCTORINGS = {
    "runs_are_kept_once": {
        "lost": lambda _, found: found.runs.pop(),
        "doubled": lambda _, found: found.runs.append(found.runs[0]),
        "half stored": lambda _, found: change(found.runs[0], has_transcript=False),
        "never acknowledged": lambda ledger, _: ledger.runs.pop(8),
    },
    "conversations_are_whole": {
        "turn lost": lambda _, found: change(found.runs[2], turns=2),
        "history doubled": lambda _, found: change(found.runs[2], messages=12),
        "none sent": lambda ledger, _: ledger.runs.pop(16),
    },
    "conversations_keep_their_release": {
        "drawn again": lambda ledger, _: ledger.draws[16].append(2),
        "staging served": lambda ledger, _: ledger.draws.update({8: [4]}),
        "canary never served": lambda ledger, _: ledger.draws.pop(16),
    },
    "only_a_harmful_canary_halts": {
        "harmless halted": lambda _, found: change(found.canaries[0], status="halted"),
        "harmful runs on": lambda _, found: change(found.canaries[1], status="running"),
        "still served": lambda ledger, _: ledger.after_halt.append(5),
    },
    "decisions_are_kept_once": {
        "rejection forgotten": lambda _, found: change(found.deltas[1], status="pending"),
        "delta gone": lambda _, found: found.deltas.pop(0),
        "released twice": lambda _, found: change(found.deltas[0], releases=[4, 5]),
        "another release": lambda _, found: change(found.deltas[0], releases=[5]),
        "not live": lambda _, found: found.entries.pop(),
        "rejected but live": lambda _, found: change(found.entries[0], content=REJECTED),
        "audited twice": lambda _, found: found.decisions.append(found.decisions[0]),
        "nothing decided": lambda ledger, found: (ledger.decisions.clear(), found.decisions.clear()),
    },
    "counters_are_exact": {
        "served twice": lambda _, found: change(found.entries[0], served=5),
        "citation lost": lambda _, found: change(found.entries[0], cited=1),
        "helpful twice": lambda _, found: change(found.entries[0], helpful=3),
        "harm lost": lambda _, found: change(found.entries[2], harmful=0),
        "entry gone": lambda _, found: found.entries.pop(0),
    },
    "lessons_are_proposed_once": {
        "twice": lambda _, found: found.deltas.append({**found.deltas[2], "content": f"{WAITING} Please."}),
        "never": lambda _, found: found.deltas.pop(),
    },
    "runs_support_once": {
        "twice": lambda _, found: change(found.deltas[2], runs=[16, 17, 17]),
        "lost": lambda _, found: change(found.deltas[2], runs=[16], support=1),
        "miscounted": lambda _, found: change(found.deltas[2], support=3),
        "approved with none": lambda _, found: change(found.deltas[0], runs=[], support=0),
    },
    "runs_end": {
        "stuck": lambda _, found: change(found.runs[0], status="reflecting"),
        "failed without garbage": lambda _, found: change(found.runs[0], status="failed", error=GARBAGE),
        "no cause": lambda ledger, found: (fail_by_garbage(ledger, found), change(found.runs[0], error="")),
        "job stuck": lambda _, found: change(found.jobs[0], status="running"),
        "job failed by a bug": lambda _, found: change(found.jobs[0], status="failed", error="KeyError"),
    },
    "retried_runs_are_reflected": {"still failed": fail_by_garbage},
    "contexts_are_served": {
        "one missed": lambda ledger, _: change(ledger.faults[1], contexts_missed=1),
        "held up": lambda ledger, _: change(ledger.faults[1], slowest_due=0.05),
        "none asked for": lambda ledger, _: change(ledger.faults[1], contexts=[]),
    },
    "faults_strike_and_pass": {
        "too little load": lambda ledger, _: change(ledger.faults[0], unfinished=2),
        "no hit": lambda ledger, _: change(ledger.faults[1], hits=0),
        "too many calls": lambda ledger, _: change(ledger.faults[1], hits_due=range(1, 7)),
        "no job cut": lambda ledger, _: change(ledger.faults[0], jobs_cut=0),
        "no request cut": lambda ledger, _: ledger.unanswered.clear(),
        "no recovery": lambda ledger, _: change(ledger.faults[0], recovery=None),
    },
    "answers_make_sense": {
        "a 500": lambda ledger, _: ledger.surprises.append("POST /runs answered 500"),
        "none before a kill": lambda ledger, _: ledger.unanswered.append(Unanswered("/runs", 5, 6)),
        "none in an outage": lambda ledger, _: ledger.unanswered.append(Unanswered("/runs", 21, 22)),
    },
    "commits_are_durable": {"no fsync": lambda _, found: change(found.settings[0], setting="off")},
}


@pytest.mark.parametrize("name", CHECKS)
def test_a_check_passes_a_sound_record_and_fails_each_doctored_one(name):
    assert list(CHECKS[name](*sound())) == []
    for how, doctor in DOCTORINGS[name].items():
        ledger, found = sound()
        doctor(ledger, found)
        assert list(CHECKS[name](ledger, found)), how


def test_garbage_may_fail_a_run_until_it_is_retried():
    ledger, found = sound()
    fail_by_garbage(ledger, found)
    assert list(checks.runs_end(ledger, found)) == []


def test_the_drills_queries_fit_the_schema_and_give_what_the_checks_read(db):
    with connection.cursor() as cursor:
        for name, query in record.QUERIES.items():
            cursor.execute(query)
            assert {column.name for column in cursor.description} == set(getattr(sound()[1], name)[0])
