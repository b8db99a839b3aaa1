"""Writing a playbook with its history as an archive. `playbooks.formats.archive` has the layout."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from pydantic import BaseModel
from pydantic_core import to_json

from playbooks import catalog
from playbooks.formats import archive
from playbooks.models import COUNTERS, Change, Comment, Playbook, Revision
from playbooks.review import counters

Row = dict[str, Any]


def write_archive(playbook: Playbook) -> bytes:
    with _at_one_moment(playbook):
        entries = _rows(playbook.entries.all(), archive.Entry, *COUNTERS)
        revisions = _rows(Revision.objects.filter(entry__playbook=playbook), archive.Revision)
        releases = _rows(playbook.releases.all(), archive.Release)
        changes = _rows(Change.objects.filter(release__playbook=playbook), archive.Change, "release", "after")
        batches = _rows(playbook.batches.all(), archive.Batch)
        decided = Q(pk__in=playbook.deltas.filter(decision__isnull=False).values("decision"))
        decisions = _rows(playbook.events.filter(decided | Q(release__isnull=False)), archive.Decision)
        deltas = _rows(playbook.deltas.all(), archive.Delta)
        comments = _rows(Comment.objects.filter(delta__playbook=playbook), archive.Comment, "delta")
        evidence = counters.balances(playbook)

    key = {row["id"]: row["key"] for row in entries}
    number = {row["id"]: row["number"] for row in releases}
    revision_id, batch_id, decision_id, delta_id = map(_positions, (revisions, batches, decisions, deltas))

    # Runs stay behind, so what they counted joins the opening balance. Publishing takes that balance from
    # the revision, and approving an add again takes it from the delta, so those carry it too.
    for row in entries:
        row["counters"] = {name: row[name] for name in COUNTERS}
    for rows, entry in ((entries, "id"), (revisions, "entry"), (deltas, "entry")):
        for row in rows:
            opening = Counter(row["opening"]) + evidence.get(row[entry], Counter())
            row["opening"] = dict(sorted(opening.items()))

    for row in deltas:
        apart = row["detail"].pop("apart_from", [])
        row["apart_from"] = [delta_id[pk] for pk in apart if pk in delta_id]
        row["base"] = [revision_id[pk] for pk in row["base"]]
    for row in changes:
        row["revision"] = revision_id.get(row["after"])
    _nest(releases, "changes", changes, "release")
    _nest(deltas, "comments", comments, "delta")
    _translate(revisions, id=revision_id, entry=key, delta=delta_id)
    _translate(changes, entry=key, merged_into=key, delta=delta_id)
    _translate(batches, id=batch_id)
    _translate(decisions, id=decision_id, release=number)
    _translate(deltas, id=delta_id, merged_into=delta_id, group=delta_id, entry=key, contradicts=key)
    _translate(deltas, batch=batch_id, decision=decision_id)
    head = {
        "format": archive.FORMAT,
        "version": archive.VERSION,
        "slug": playbook.slug,
        "settings": {name: getattr(playbook, name) for name in catalog.SETTINGS},
        "sections": playbook.sections,
        "next_key": playbook.next_key,
        "production": playbook.production if playbook.staged else None,
    }
    tables = {
        "entries": _list_json(entries, archive.Entry),
        "revisions": _list_json(revisions, archive.Revision),
        "releases": _list_json(releases, archive.Release),
        "batches": _list_json(batches, archive.Batch),
        "decisions": _list_json(decisions, archive.Decision),
        "deltas": _list_json(deltas, archive.Delta),
    }
    members = {name: to_json(value) for name, value in head.items()} | tables
    return b"{\n%b\n}\n" % b",\n".join(b"%b: %b" % (to_json(name), text) for name, text in members.items())


def _list_json(rows: list[Row], layout: type[BaseModel]) -> bytes:
    """A row to a line. Pydantic lets no other thread run during a call, so each call gets one row."""
    return b"[\n%b\n]" % b",\n".join(to_json(layout.model_validate(row)) for row in rows)


@contextmanager
def _at_one_moment(playbook: Playbook) -> Iterator[None]:
    is_nested = connection.in_atomic_block  # Only a transaction's first statement can choose its isolation.
    with transaction.atomic():
        if is_nested:
            playbook.lock()
        else:
            with connection.cursor() as cursor:
                cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            playbook.refresh_from_db()
        yield


def _rows(table: QuerySet[Any], layout: Any, *more: str) -> list[Row]:
    """The columns that the layout names, oldest row first."""
    columns = {field.name for field in table.model._meta.concrete_fields} & layout.model_fields.keys()
    return list(table.order_by("pk").values(*{"id", *columns, *more}))


def _positions(rows: list[Row]) -> dict[int, int]:
    return {row["id"]: position for position, row in enumerate(rows, 1)}


def _translate(rows: list[Row], **columns: dict[int, Any]) -> None:
    for row in rows:
        for column, names in columns.items():
            row[column] = names.get(row[column])


def _nest(parents: list[Row], name: str, children: list[Row], column: str) -> None:
    grouped = defaultdict(list)
    for child in children:
        grouped[child[column]].append(child)
    for parent in parents:
        parent[name] = grouped[parent["id"]]
