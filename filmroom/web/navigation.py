"""A playbook's tabs, in the order of the work, and the pages one step further in."""

from dataclasses import dataclass
from typing import NamedTuple

from django.urls import reverse

from playbooks.actors import Ability, Actor
from playbooks.models import Playbook


class Page(NamedTuple):
    name: str  # Of its URL.
    label: str
    # Who is offered it: those who can do something there. Its view decides who may open it.
    ability: Ability = "read"


@dataclass(frozen=True)
class Link:
    name: str
    label: str
    href: str
    is_current: bool


TABS = [
    Page("playbook", "Overview"),
    Page("runs", "Runs"),
    Page("problems", "Problems"),
    Page("inbox", "Inbox"),
    Page("entries", "Playbook"),
    Page("releases", "Releases"),
]
PAGES = {
    "entries": [
        Page("entries", "Entries"),
        Page("evidence", "Evidence"),
        Page("try", "Try a task"),
        Page("gate", "Gate", "manage"),
        Page("field_rules", "Tool fields", "review"),
        Page("connect", "Connect", "review"),
    ],
    "releases": [
        Page("releases", "History"),
        Page("rollout", "Rollout"),
        Page("replays", "Replays"),
        Page("experiments", "Experiments", "review"),
        Page("task_sets", "Task sets", "review"),
        Page("playground", "Playground", "review"),
    ],
}
# A view may name one of those pages as its tab.
_TAB_OF = {page.name: tab for tab, pages in PAGES.items() for page in pages}


def list_tabs(playbook: Playbook, tab: str) -> list[Link]:
    current = _TAB_OF.get(tab, tab)
    return [Link(name, label, _href(name, playbook), name == current) for name, label, _ in TABS]


def list_pages(playbook: Playbook, actor: Actor, tab: str, path: str) -> list[Link]:
    """The pages of the open tab. The one that is open is listed even if it would not be offered."""
    pages = PAGES.get(_TAB_OF.get(tab, tab), [])
    hrefs = {page.name: _href(page.name, playbook) for page in pages}
    current = max((href for href in hrefs.values() if path.startswith(href)), key=len, default="")
    return [
        Link(name, label, hrefs[name], hrefs[name] == current)
        for name, label, ability in pages
        if hrefs[name] == current or (actor.can(ability) and (name != "rollout" or playbook.staged))
    ]


def _href(name: str, playbook: Playbook) -> str:
    return reverse(name, args=[playbook.slug])
