"""What waits for the person who is looking: only what their role lets them act on."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from django.db.models import Min

from filmroom.web.pages import url
from playbooks.actors import Actor
from playbooks.models import Playbook, Run
from playbooks.review import queue
from playbooks.rollout import promotions
from playbooks.text import plural


@dataclass(frozen=True)
class Task:
    title: str
    detail: str
    href: str
    tone: str = ""
    since: datetime | None = None


def list_tasks(playbook: Playbook, actor: Actor, returned: int) -> list[Task]:
    """`returned` is how many problems have come back since their fix."""
    tasks: list[Task] = []
    if actor.can("review"):
        tasks += _for_reviewers(playbook, returned)
    if actor.can("promote"):
        tasks += _for_promoters(playbook)
    return tasks


def _for_reviewers(playbook: Playbook, returned: int) -> Iterator[Task]:
    found = playbook.deltas.undecided().aggregate(**queue.DECISIONS, oldest=Min("created_at"))
    if decisions := sum(found[name] for name in queue.DECISIONS):
        title = f"Review {plural(decisions, 'proposed change')}"
        yield Task(title, "The oldest came", url("inbox", playbook), since=found["oldest"])
    if returned:
        href = url("problems", playbook, status="returned")
        yield Task(f"{plural(returned, 'problem')} came back", "The fix did not hold", href, "bad")
    if failed := playbook.runs.filter(status=Run.Status.FAILED).count():
        href = url("runs", playbook, status="failed")
        yield Task(f"{plural(failed, 'run')} could not be read", "See why, and retry", href, "warn")


def _for_promoters(playbook: Playbook) -> Iterator[Task]:
    canary, href = promotions.current_canary(playbook), url("rollout", playbook)
    if canary and canary.is_running:
        detail = f"{canary.share * 100:g}% of conversations get it"
        yield Task(f"Decide on release {canary.release}", detail, href)
    elif canary:
        yield Task(f"Release {canary.release} was halted", "Its canary did harm", href, "bad")
    elif playbook.production < playbook.release:
        yield Task(f"Promote release {playbook.release}", "Customers do not get it yet", href)
