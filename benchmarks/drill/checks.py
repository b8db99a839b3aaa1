"""The invariants. Each yields a sentence for every breach."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from benchmarks.drill import script
from benchmarks.drill.ledger import Ledger
from benchmarks.drill.record import Record

Check = Callable[[Ledger, Record], Iterator[str]]
GARBAGE = "no usable reply"  # In the cause that a failure shows.


def runs_are_kept_once(ledger: Ledger, record: Record) -> Iterator[str]:
    stored = Counter(run["number"] for run in record.runs if run["has_transcript"])
    for number in sorted(stored.keys() | ledger.runs.keys()):
        if stored[number] != (due := int(number in ledger.runs)):
            yield f"Run {number} is stored {stored[number]} times, not {due}."


def conversations_are_whole(ledger: Ledger, record: Record) -> Iterator[str]:
    for run in record.runs:
        turns = script.turns(run["number"])
        if run["messages"] != 2 * turns or (turns > 1 and run["turns"] != turns):
            yield f"Run {run['number']} of {turns} turns has {run['turns']}, and {run['messages']} messages."
    if not any(script.turns(number) > 1 for number in ledger.runs):
        yield "No run was a conversation."


def conversations_keep_their_release(ledger: Ledger, record: Record) -> Iterator[str]:
    for number, releases in ledger.draws.items():
        if len(set(releases)) > 1:
            yield f"The turns of run {number} got the releases {releases}."
    if (served := {release for releases in ledger.draws.values() for release in releases}) != ledger.sides:
        yield f"Production got the releases {sorted(served)}, not {sorted(ledger.sides)}."


def only_a_harmful_canary_halts(ledger: Ledger, record: Record) -> Iterator[str]:
    if (statuses := [canary["status"] for canary in record.canaries]) != ["stopped", "halted"]:
        yield f"The harmless canary and the harmful one ended as {statuses}."
    elif set(ledger.after_halt) != {record.canaries[-1]["baseline"]}:
        yield f"After the halt, production got the releases {sorted(set(ledger.after_halt))}."


def decisions_are_kept_once(ledger: Ledger, record: Record) -> Iterator[str]:
    deltas = {delta["id"]: delta for delta in record.deltas}
    live = Counter(entry["content"] for entry in record.entries)
    for pk, decision in ledger.decisions.items():
        delta, due = deltas.get(pk, {"status": "gone", "releases": []}), int(decision.status == "approved")
        if delta["status"] != decision.status:
            yield f"Delta {pk} was {decision.status}, and is {delta['status']}."
        if len(delta["releases"]) != due or decision.release not in (None, *delta["releases"]):
            yield f"Delta {pk} was {decision.status} as release {decision.release}: {delta['releases']}."
        if live[decision.content] != due:
            yield f"Delta {pk} was {decision.status}, and {live[decision.content]} live entries say it."
    if len(record.decisions) != len(ledger.decisions):
        yield f"The audit trail has {len(record.decisions)} decisions, not {len(ledger.decisions)}."
    if {decision.status for decision in ledger.decisions.values()} != {"approved", "rejected"}:
        yield "The reviewer did not get to both approve and reject."


def counters_are_exact(ledger: Ledger, record: Record) -> Iterator[str]:
    due: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for number, served in ledger.runs.items():
        for key in served:
            due[key]["served"] += 1
        for key, verdict in script.verdicts(number, ledger.keys).items():
            due[key].update(["cited", verdict])
    entries = {entry["key"]: entry for entry in record.entries}
    for key in sorted(due.keys() | entries.keys()):
        for name in ("served", "cited", "helpful", "harmful"):
            if (found := entries.get(key, {}).get(name)) != due[key][name]:
                yield f"{key} has {name}={found}, not {due[key][name]}."


def lessons_are_proposed_once(ledger: Ledger, record: Record) -> Iterator[str]:
    proposed = Counter(script.lesson_in(delta["content"]) for delta in record.deltas)
    taught = set(filter(None, map(script.lesson, ledger.runs)))
    for name in proposed.keys() | taught:
        if proposed[name] != (due := int(name in taught)):
            yield f"The lesson {name} was proposed {proposed[name]} times, not {due}."


def runs_support_once(ledger: Ledger, record: Record) -> Iterator[str]:
    teachers = defaultdict(set)
    for number in ledger.runs:
        teachers[script.lesson(number)].add(number)
    for delta in record.deltas:
        due = teachers[script.lesson_in(delta["content"])]
        if delta["status"] == "approved":  # A run that comes after the approval has nothing to propose.
            due = due.intersection(delta["runs"]) or due
        if sorted(delta["runs"]) != sorted(due) or delta["support"] != len(due):
            yield f"Delta {delta['id']} counts {delta['support']} runs, {delta['runs']}, not {sorted(due)}."


def runs_end(ledger: Ledger, record: Record) -> Iterator[str]:
    """Only garbage may fail a run: every other fault here is one that passes."""
    for run in record.runs:
        is_excused = run["status"] == "failed" and GARBAGE in run["error"] and run["number"] in ledger.garbled
        if run["status"] != "reflected" and not is_excused:
            yield f"Run {run['number']} is {run['status']}. {run['error']}"
    for job in record.jobs:
        if job["status"] != "done" and not (job["status"] == "failed" and GARBAGE in job["error"]):
            yield f"The {job['kind']} job {job['id']} is {job['status']}. {job['error']}"


def retried_runs_are_reflected(ledger: Ledger, record: Record) -> Iterator[str]:
    yield from runs_end(Ledger(), record)


def contexts_are_served(ledger: Ledger, record: Record) -> Iterator[str]:
    for fault in ledger.faults:
        if fault.is_outage and (fault.contexts_missed or not fault.contexts):
            yield f"{fault.name}: {len(fault.contexts)} contexts were served and {fault.contexts_missed} not."
        if (slowest := max(fault.contexts, default=0)) >= fault.slowest_due:
            yield f"{fault.name}: a context took {slowest:.1f} s."


def faults_strike_and_pass(ledger: Ledger, record: Record) -> Iterator[str]:
    for fault in ledger.faults:
        if fault.unfinished < fault.wanted:
            yield f"{fault.name}: {fault.unfinished} runs were in flight, not {fault.wanted}."
        if fault.hits not in (due := fault.hits_due):
            limit = f"at least {due[0]}" if fault.hits < due[0] else f"at most {due[-1]}"
            yield f"{fault.name}: it had {fault.hits} hits, where {limit} were due."
        if "jobs" in fault.cuts and not fault.jobs_cut:
            yield f"{fault.name}: it cut no job short."
        if "requests" in fault.cuts and not any(request.is_cut_by(fault) for request in ledger.unanswered):
            yield f"{fault.name}: it cut no request short."
        if fault.recovery is None:
            yield f"{fault.name}: no run was reflected afterwards."


def answers_make_sense(ledger: Ledger, record: Record) -> Iterator[str]:
    yield from ledger.surprises
    for request in ledger.unanswered:
        if not any(map(request.is_cut_by, ledger.faults)):
            yield f"{request.path} got no answer while the web server and PostgreSQL were up."


def commits_are_durable(ledger: Ledger, record: Record) -> Iterator[str]:
    for row in record.settings:
        if row["setting"] != "on":
            yield f"PostgreSQL runs with {row['name']}={row['setting']}."


# `runs_end` is judged earlier, before failed runs are retried.
FINAL: list[Check] = [
    retried_runs_are_reflected,
    runs_are_kept_once,
    conversations_are_whole,
    conversations_keep_their_release,
    only_a_harmful_canary_halts,
    decisions_are_kept_once,
    counters_are_exact,
    lessons_are_proposed_once,
    runs_support_once,
    contexts_are_served,
    faults_strike_and_pass,
    answers_make_sense,
    commits_are_durable,
]
