"""The order of the drill: faults under load, faults on an idle site, and then the checks."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from functools import partial

import psycopg

from benchmarks.drill import checks, faults, record
from benchmarks.drill.clients import Clients
from benchmarks.drill.ledger import Fault, Ledger
from benchmarks.drill.stand_in import FAULTS, Player
from filmroom.runtime.processes import say
from tests.fixtures.model import StandInModel, Status
from tests.fixtures.site import Site

Strike = Callable[[], AbstractContextManager[faults.Hits]]

OUTAGE = 12  # Seconds: more than two sweeps, and more than two of the model's timeouts.
MODEL_TIMEOUT = 5
STALL_TIMEOUT = 8
STALLED_UPLOADS = 40
# A bad key costs the four calls that a worker has in flight, and then at most one in ten seconds.
HITS_DUE = {"Model: bad key": range(1, 7), "Uploads stalled": range(STALLED_UPLOADS, STALLED_UPLOADS + 1)}
PILE = 8  # Decisions that the reviewer is working through when a process is killed.
CUTS = {
    "Worker killed": ("jobs",),
    "PostgreSQL killed": ("jobs", "requests"),
    "Web server killed": ("requests",),
    "Supervisor killed": ("jobs", "requests"),
}
STALLED = 120  # Seconds without progress, after which the drill stops waiting and reports what it finds.


def wait_until(is_so: Callable[[], object], pause: float = 0.25) -> float | None:
    """The seconds that it took, or None if it did not come about."""
    started = time.monotonic()
    while time.monotonic() - started < STALLED:
        with suppress(psycopg.OperationalError):
            if is_so():
                return time.monotonic() - started
        time.sleep(pause)
    return None


class Drill:
    def __init__(self, site: Site, model: StandInModel, runs: int) -> None:
        self.model, self.runs = model, runs
        self.ledger = Ledger()
        self.player = Player(model, self.ledger)
        self.clients = Clients(site, self.ledger)
        self.failed = 0
        self.kills: dict[str, Strike] = {
            "Worker killed": partial(faults.kill, site, "children worker"),
            "Web server killed": partial(faults.kill, site, "children web"),
            "Supervisor killed": partial(faults.kill_supervisor, site),
            "PostgreSQL killed": partial(faults.kill, site, "bin/postgres"),
        }
        self.broker: dict[str, Strike] = {
            "Valkey flushed": faults.flush_valkey,
            "Valkey held down": partial(faults.hold_valkey_down, site),
            "Valkey frozen": partial(faults.freeze_valkey, site),
        }
        self.spoilers = {f"Model: {name}": partial(faults.spoil_model, self.player, name) for name in FAULTS}
        token = self.clients.tokens["agent"]
        self.spoilers["Uploads stalled"] = partial(faults.stall_uploads, site, token, STALLED_UPLOADS)

    def run(self, rounds: int, only: list[str]) -> dict[str, list[str]]:
        """Each check's breaches."""

        def chosen(strikes: dict[str, Strike]) -> list[tuple[str, Strike]]:
            return [each for each in strikes.items() if any(word.lower() in each[0].lower() for word in only)]

        self.clients.reviewing.set()
        self.clients.seed()
        self.clients.start_canary(is_harmful=False)
        with self.clients.at_work():
            wait_until(record.reflected)  # A worker that is still starting makes no call for a fault to hit.
            for name, strike in chosen(self.kills) * rounds + chosen(self.broker | self.spoilers):
                self._under_load(name, strike)
            wait_until(lambda: len({each.status for each in [*self.ledger.decisions.values()]}) == 2)
        self._do_harm()
        self._settle()
        before_retries = record.read()
        breaches = {"runs_end": list(checks.runs_end(self.ledger, before_retries))}
        for run in before_retries.runs:
            if run["status"] == "failed":
                self.failed += 1
                self.clients.retry(run["number"])
        self._settle()
        for name, strike in chosen({"PostgreSQL killed": self.kills["PostgreSQL killed"], **self.broker}):
            self._when_idle(name, strike)
        final = record.read()
        return breaches | {check.__name__: list(check(self.ledger, final)) for check in checks.FINAL}

    def _under_load(self, name: str, strike: Strike) -> None:
        clients, is_kill = self.clients, name in self.kills
        if is_kill:
            clients.reviewing.clear()
            wait_until(lambda: len(clients.decisions_due()) >= PILE, pause=1)
        clients.rush.set()
        # With a margin for the runs that end between this count and the next.
        while (count := record.unfinished()) < self.runs + 10:
            if wait_until(lambda: record.unfinished() > count) is None:
                break
        if is_kill:  # It falls just after one decision is acknowledged, while the next is being made.
            decided = len(self.ledger.decisions)
            clients.reviewing.set()
            wait_until(lambda: len(self.ledger.decisions) > decided, pause=0.005)
        fault = self._strike(name, strike, self.runs)
        self._await_recovery(fault)

    def _do_harm(self) -> None:
        """Nobody asks after this canary, so a worker has to halt it."""
        self.clients.start_canary(is_harmful=True)
        say("A harmful canary")
        wait_until(lambda: self.clients.report() and record.halted_canaries())
        self.ledger.after_halt = [release for _ in range(20) for release in self.clients.report()]

    def _when_idle(self, name: str, strike: Strike) -> None:
        """A busy worker goes from job to job unwoken, which would hide that it has lost its sweep.

        So the worker is idle, and the one run that follows meets a 429, after which only a sweep can find it.
        """
        fault = self._strike(name, strike, 0)
        self.model.script("reflector", Status(429))
        self.clients.report()
        self._await_recovery(fault)
        self._settle()

    def _strike(self, name: str, strike: Strike, wanted: int) -> Fault:
        fault = Fault(name, wanted, record.unfinished(), is_outage=name not in self.kills)
        fault.cuts = CUTS.get(name, ()) if wanted else ()
        fault.hits_due = HITS_DUE.get(name, fault.hits_due)
        if name == "Uploads stalled":  # A context that had to wait for them would take about this long.
            fault.slowest_due = STALL_TIMEOUT - 1
        self.ledger.faults.append(fault)
        say(f"{name}, with {fault.unfinished} runs in flight")
        fault.began = time.monotonic()
        with strike() as hits:
            self.clients.rush.clear()
            end = time.monotonic() + OUTAGE * fault.is_outage
            while (started := time.monotonic()) < end:
                if self.clients.is_served():
                    fault.contexts.append(time.monotonic() - started)
                else:
                    fault.contexts_missed += 1
                time.sleep(0.1)
            fault.hits = hits()
        wait_until(self.clients.is_served)
        fault.ended = time.monotonic()
        return fault

    def _await_recovery(self, fault: Fault) -> None:
        counts: list[int] = []

        def has_moved() -> bool:
            counts.append(record.reflected())
            return counts[-1] > counts[0]

        if wait_until(has_moved) is not None:
            fault.recovery = time.monotonic() - fault.began - OUTAGE * fault.is_outage
        fault.jobs_cut = record.jobs_cut() - sum(earlier.jobs_cut for earlier in self.ledger.faults)

    def _settle(self) -> None:
        """Wait for as long as the work left keeps shrinking."""
        self.player.slowest = 0
        while left := record.unfinished():
            if wait_until(lambda: record.unfinished() < left) is None:
                return
        wait_until(lambda: not record.open_jobs())
