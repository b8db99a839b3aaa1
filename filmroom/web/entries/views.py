"""Reading the playbook: its entries, one entry's history, and what a task would get."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import Func, IntegerField, Prefetch, QuerySet, TextField, Value
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents.gate import contexts
from filmroom.web.entries.forms import ListForm, TaskForm
from filmroom.web.evidence import entry as entry_evidence
from filmroom.web.gate.views import explain
from filmroom.web.pages import paged, playbook_page
from playbooks.actors import Actor
from playbooks.models import COUNTERS, Change, Playbook, Support
from playbooks.review import counters, reversals
from playbooks.rollout import reports
from playbooks.runs import evidence
from playbooks.serving import search
from playbooks.transfer import exports

PAGE = 100
SORTS = {**{name: name for name in COUNTERS}, "tokens": "revision__tokens"}
HEADINGS = {"served": "Given", "cited": "Cited", "helpful": "Helped", "harmful": "Hurt", "tokens": "Tokens"}
SHOWN_SOURCES = 8


@playbook_page(tab="entries")
def entries(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    asked = ListForm.read(request.GET).cleaned_data
    q, section, sort = asked["q"], asked["section"], asked["sort"]
    count = None if q or section else playbook.entry_count
    page = paged(request, _entry_ids(playbook, q, section, sort), PAGE, count=count)
    shown = playbook.entries.worded().in_bulk(list(page))
    sorted_by = sort.lstrip("-")
    context = {
        **asked,
        "page": page,
        "entries": [shown[pk] for pk in page],
        # Each column has its name, its heading, the order that a click asks for, and whether it is sorted.
        "columns": [
            (name, HEADINGS[name], name if sort == f"-{name}" else f"-{name}", name == sorted_by)
            for name in SORTS
        ],
        "formats": exports.FORMATS,
        "by_section": not q and sorted_by not in SORTS,
    }
    return render(request, "entries/list.html", context)


@playbook_page(tab="entries")
def entry(request: HttpRequest, playbook: Playbook, actor: Actor, key: str) -> HttpResponse:
    entry = evidence.get_entry(playbook, key)
    family = counters.with_merged_parts(entry)
    sources = Support.objects.select_related("run").order_by("-pk")[:SHOWN_SOURCES]
    history = (
        Change.objects.filter(entry__in=family)
        .exclude(before=None, after=None)
        .select_related("release", "entry", "before", "after", "merged_into", "delta")
        .prefetch_related(Prefetch("delta__held_support", sources, to_attr="sources"))
        .order_by("-release__number", "pk")
    )
    page = paged(request, history, 20)
    context = {
        "entry": entry,
        "wording": entry.revision or entry.revisions.latest("pk"),
        "page": page,
        "unpromoted": reports.compare_with_production(playbook, entry),
        "reversible": reversals.find_reversible(page),
        "pending": playbook.deltas.undecided().light().filter(targets__contains=[key]).order_by("pk"),
        "absorbed": playbook.entries.filter(pk__in=family[1:]).order_by("pk"),
        **({} if entry.is_field_rule else entry_evidence.context(request, entry)),
    }
    return render(request, "entries/entry.html", context)


@playbook_page(tab="entries")
def try_task(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    return render(request, "entries/try.html")


@playbook_page(tab="entries", post=True)
def try_result(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """The exact context, which is not recorded: no agent was served."""
    sent = TaskForm.read(request.POST).cleaned_data
    given = contexts.prepare(playbook, sent["task"], budget=sent["budget"], max_entries=sent["max_entries"])
    return render(request, "entries/try_result.html", {"given": given, **explain(given.record)})


def _entry_ids(playbook: Playbook, q: str, section: str, sort: str) -> QuerySet[Any] | list[int]:
    """The list's entries in order. Only ids are sorted, since rows with their wordings are large."""
    ids = playbook.entries.live().values_list("pk", flat=True)
    ids = ids.filter(revision__section=section) if section else ids
    if field := SORTS.get(sort.lstrip("-")):
        ids = ids.order_by(f"-{field}" if sort.startswith("-") else field, "pk")
    elif not q:
        sections = Cast(Value(playbook.sections), ArrayField(TextField()))
        name = Cast("revision__section", TextField())
        ids = ids.order_by(Func(sections, name, function="array_position", output_field=IntegerField()), "pk")
    if not q:
        return list(ids) if section else ids  # Counting a section apart would read every wording again.
    matches = search.search_entries(playbook, q)
    if field:
        matching = set(matches)
        return [pk for pk in ids if pk in matching]
    if not section:
        return matches
    in_section = set(ids)
    return [pk for pk in matches if pk in in_section]
