"""The audit trail's sentences as a page shows them. The record and its CSV keep keys and numbers."""

import re
from collections.abc import Sequence
from typing import Any

from django.urls import reverse

from filmroom.web.markup import headline
from playbooks.models import Entry, Problem
from playbooks.text import excerpt

# Where each kind of event names something. After a colon come a person's own words.
_ENTRY = re.compile(r"(?<=^Judged )(\S+)")
_PROBLEM = re.compile(r"(:.*|problem \d+)", re.DOTALL)
_NAMES = {"overrule": _ENTRY, "problem": _PROBLEM, "reopen": _PROBLEM}


def add_pieces(events: Sequence[dict[str, Any]]) -> None:
    """Cuts each summary into `pieces`: a text, and the words and address of what it names, if that exists."""
    cut = [
        _NAMES[each["action"]].split(each["summary"]) if each["action"] in _NAMES else [each["summary"]]
        for each in events
    ]
    names = {name for pieces in cut for name in pieces[1::2]}
    links = _find_links({each["playbook__slug"] for each in events}, names)
    for event, pieces in zip(events, cut, strict=True):
        event["pieces"] = [(text, links.get((event["playbook__slug"], text))) for text in pieces]


def _find_links(slugs: set[str], names: set[str]) -> dict[tuple[str, str], dict[str, str]]:
    links = {}
    entries = Entry.objects.filter(playbook__slug__in=slugs, key__in=names)
    for entry in entries.worded().select_related("playbook"):
        slug = entry.playbook.slug
        links[slug, entry.key] = {"words": headline(entry), "href": reverse("entry", args=[slug, entry.key])}
    ids = [name.removeprefix("problem ") for name in names if name.startswith("problem ")]
    for pk, slug, title in Problem.objects.filter(pk__in=ids).values_list("pk", "playbook__slug", "title"):
        links[slug, f"problem {pk}"] = {"words": excerpt(title), "href": reverse("problem", args=[slug, pk])}
    return links
