"""Reading the playbook: its entries, one entry's history, and what a task would get."""

from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.db.models import Func, IntegerField, Prefetch, QuerySet, TextField, Value
from django.db.models.functions import Cast
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from agents import gate
from filmroom.web.evidence import entry as entry_evidence
from filmroom.web.gate.views import explain
from filmroom.web.pages import integer, paged, playbook_page, text
from playbooks.actors import Actor
from playbooks.models import COUNTERS, Change, Playbook, Support
from playbooks.review import counters
from playbooks.runs import evidence
from playbooks.serving import context, search

PAGE = 100
SORTS = {**{name: name for name in COUNTERS}, "tokens": "revision__tokens"}
SHOWN_SOURCES = 8


@playbook_page(tab="entries")
def entries(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    q, section, sort = (text(request.GET, name).strip() for name in ("q", "section", "sort"))
    ids = _found(playbook, q, section, sort)
    page = paged(request, ids, PAGE, count=None if q or section else playbook.entry_count)
    shown = playbook.entries.worded().in_bulk(list(page))
    columns = [(name, name if sort == f"-{name}" else f"-{name}", sort.lstrip("-") == name) for name in SORTS]
    context = {"page": page, "entries": [shown[pk] for pk in page], "q": q, "section": section, "sort": sort}
    return render(
        request,
        "entries/list.html",
        {**context, "columns": columns, "by_section": not (q or sort.lstrip("-") in SORTS)},
    )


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
    context = {
        "entry": entry,
        "wording": entry.revision or entry.revisions.latest("pk"),
        "page": paged(request, history, 20),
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
    limits = {name: integer(v, name) for name in ("budget", "max_entries") if (v := text(request.POST, name))}
    given = context.prepare(
        playbook,
        text(request.POST, "task"),
        gate.select,
        budget=limits.get("budget"),
        max_entries=limits.get("max_entries"),
    )
    return render(request, "entries/try_result.html", {"given": given, **explain(given.record)})


def _found(playbook: Playbook, q: str, section: str, sort: str) -> QuerySet[Any] | list[int]:
    """Ids alone are sorted, since the wordings are wide."""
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
    if not (field or section):
        return matches
    order, allowed = (ids, set(matches)) if field else (matches, set(ids))
    return [pk for pk in order if pk in allowed]
