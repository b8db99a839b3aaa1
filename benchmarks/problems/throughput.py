"""python -m benchmarks.problems.throughput [--seconds 30] [--threads 8 32]

How many runs learning finishes from a backlog, with default settings, as a worker gets more threads.
The model is a stand-in that takes two seconds a call. It exits non-zero if the target is missed.
"""

import argparse
import random
import re
import sys
import time
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from benchmarks.scratch import scratch_site
from tests.fixtures import replies
from tests.fixtures.model import Asked, StandInModel

if TYPE_CHECKING:
    from playbooks.models import Playbook

CALL_SECONDS = 2
TARGET = 3
ACTIONS = ["refunded", "cancelled", "upgraded", "renewed", "moved", "closed", "discounted", "shipped"]
THINGS = ["an order", "a subscription", "a booking", "a gift card", "a warranty", "an invoice"]
FAULTS = [f"It {action} {thing} unasked" for action in ACTIONS for thing in THINGS]
FAULT_IN_PROMPT = re.compile("|".join(FAULTS))


def reflect(asked: Asked) -> dict[str, Any]:
    fault = FAULT_IN_PROMPT.findall(asked.user)[-1]
    lesson = {**replies.LESSON, "do": f"ask first, so that nobody can say: {fault}", "fault": 1}
    return replies.findings(lesson, faults=[replies.fault(f"{fault}.")], diagnosis=f"{fault}.")


def curate(asked: Asked) -> dict[str, Any]:
    fault = FAULT_IN_PROMPT.findall(asked.user.partition("Diagnosis:")[2])[0]
    return replies.plan(replies.operation(content=f"Ask first, so that nobody can say: {fault}."))


def slowly(play: Callable[[Asked], Any]) -> Callable[[Asked], Any]:
    def answer(asked: Asked) -> Any:
        time.sleep(CALL_SECONDS)
        return play(asked)

    return answer


def make_backlog(waiting: int) -> "Playbook":
    """Every run has failed, and a few faults are far more common than most."""
    from playbooks import catalog
    from playbooks.actors import OPERATOR
    from tests.fixtures.playbooks import report

    playbook = catalog.create_playbook(f"desk-{time.monotonic_ns()}", OPERATOR)
    weights = [1 / rank for rank in range(1, len(FAULTS) + 1)]
    for number, fault in enumerate(random.Random(1).choices(FAULTS, weights, k=waiting)):
        report(playbook, f"Help with case {number}", success=False, reply=f"{fault}.")
    return playbook


def warm_up() -> None:
    """A worker imports the SDK and loads the embedding model once, so that is kept out of the timing."""
    from agents.jobs import worker

    make_backlog(3)
    worker.drain()


def measure(model: StandInModel, threads: int, seconds: float, waiting: int) -> int:
    """Returns how many runs were finished in the time."""
    from benchmarks import jobs
    from playbooks.models import Job, Run

    playbook = make_backlog(waiting)
    model.requests.clear()
    began = time.process_time()
    with jobs.working(threads):
        time.sleep(seconds)
        statuses = Counter(playbook.runs.values_list("status", flat=True))
        calls, cpu = Counter(asked.role for asked in model.requests), time.process_time() - began
    finished = statuses[Run.Status.REFLECTED]
    print(
        f"{threads} threads: {finished} of {waiting} runs finished in {seconds:g} s and "
        f"{statuses[Run.Status.FAILED]} failed; {playbook.problems.count()} problems; calls {dict(calls)}; "
        f"{1000 * cpu / max(finished, 1):.0f} ms of this process's CPU for each finished run.",
        flush=True,
    )
    Job.objects.all().delete()
    return finished


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30, help="For each number of threads.")
    parser.add_argument("--threads", type=int, nargs=2, default=[8, 32])
    options = parser.parse_args()
    with scratch_site(), StandInModel() as model:
        from django.conf import settings

        for name, value in model.env().items():
            setattr(settings, name, value)
        plays: dict[str, Callable[[Asked], Any]] = {
            "reflector": reflect,
            "grouper": replies.by_mistake,
            "curator": curate,
        }
        plays["judge"] = replies.all_different
        for role, play in plays.items():
            model.always(role, play)
        warm_up()
        for role, play in plays.items():
            model.always(role, slowly(play))
        # Learning gets half of the threads, so this is more runs than they could finish.
        few, many = (
            measure(model, threads, options.seconds, int(threads / 2 * options.seconds / CALL_SECONDS))
            for threads in options.threads
        )
    ratio = many / max(few, 1)
    print(f"{ratio:.1f} times as many runs. The target is {TARGET}.")
    sys.exit(not few or ratio < TARGET)


if __name__ == "__main__":
    main()
