"""The inbox's queue. A row is one decision: a delta, a group of look-alikes, or a whole batch."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db import connection
from django.db.models import Count, Q, QuerySet

from playbooks.actors import Actor
from playbooks.errors import Conflict
from playbooks.models import Delta, Playbook, Revision, Status
from playbooks.review import reversals
from playbooks.text import search_form

DECISIONS = {
    "singles": Count("pk", filter=Q(batch=None, group=None)),
    "groups": Count("group", distinct=True, filter=Q(batch=None)),
    "batches": Count("batch", distinct=True),
}
SHOWS = {
    "verified": ("Outcome confirmed", Q(verified__gt=0)),
    "unverified": ("Not confirmed", Q(support__gt=0, verified=0)),
    "marked": ("With warnings", ~Q(marks=[]) | Q(contradicts__isnull=False)),
}
# The deltas are grouped into rows once, and the result is read three times. The ORM cannot express that.
_ROWS = """
WITH units AS (
    SELECT whole, min(id) AS lead, count(*), sum(support) AS runs, sum(version + refined_version) AS edits,
        count(*) FILTER (WHERE status = 'stale') AS stale, sum((version - 1) * id) AS edition,
        {order} AS weight
    FROM (
        SELECT *, CASE WHEN %s THEN batch END AS whole, CASE WHEN %s THEN "group" END AS alike
        FROM ({deltas}) filtered
    ) deltas
    GROUP BY whole, CASE WHEN whole IS NULL THEN coalesce(-alike, id) END
)
SELECT *, (SELECT count(*) FROM units) FROM (
    (SELECT * FROM units ORDER BY weight DESC NULLS LAST, lead LIMIT %s) UNION
    SELECT * FROM units WHERE whole = ANY(%s::bigint[]) OR (whole IS NULL AND lead = ANY(%s::bigint[]))
) wanted ORDER BY weight DESC NULLS LAST, lead"""


@dataclass(frozen=True)
class Filters:
    status: str = ""  # By default, all that is undecided.
    op: str = ""
    show: str = ""
    q: str = ""
    batch: int | None = None  # An opened batch, whose deltas are rows of their own.

    @property
    def query(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def undecided(self) -> bool:
        return self.status in ("", Status.PENDING, Status.STALE)

    @property
    def lists_singly(self) -> bool:
        """A search or an opened batch gives each matching delta a row, even if it is in a group or batch."""
        return bool(self.batch or self.q)

    def deltas(self, playbook: Playbook) -> QuerySet[Delta]:
        found = playbook.deltas.filter(status=self.status) if self.status else playbook.deltas.undecided()
        found = found.shown()
        found = found.filter(*(Q(search__contains=word) for word in search_form(self.q).split()))
        if self.show in SHOWS:
            found = found.filter(SHOWS[self.show][1])
        if self.op:
            found = found.filter(op=self.op)
        return found.filter(batch=self.batch) if self.batch else found


@dataclass
class Row:
    key: str  # "d12" for a delta or the group that it leads, "b3" for a batch.
    lead: int  # The id of its oldest delta.
    count: int = 0  # How many deltas it has, which is 0 once it has been decided.
    support: int = 0
    stamp: str = "gone"  # Changes when the row must be drawn again.
    edition: str = ""  # Changes when one of its deltas is edited.
    is_stale: bool = False
    delta: Delta | None = None
    base: Revision | None = None  # The wording that a revision or a merge changes.
    ending: reversals.Ending | None = None

    @property
    def is_batch(self) -> bool:
        return self.key.startswith("b")


def rows(playbook: Playbook, filters: Filters, first: int, also: Collection[str]) -> tuple[list[Row], int]:
    """The `first` rows and any whose key is in `also`, with the number of rows in the whole queue.

    Undecided rows come best supported first. Decided rows come newest decision first.
    """
    columns = ("id", "batch", "group", "support", "version", "refined_version", "status", "rank", "decision")
    deltas, values = filters.deltas(playbook).values(*columns).query.sql_with_params()
    sql = _ROWS.format(deltas=deltas, order="sum(rank)" if filters.undecided else "max(decision)")
    by_batch = not filters.lists_singly
    by_group = by_batch and filters.undecided
    with connection.cursor() as cursor:
        cursor.execute(sql, [by_batch, by_group, *values, first, _numbers(also, "b"), _numbers(also, "d")])
        records = cursor.fetchall()
    found = []
    for batch, lead, count, runs, edits, stale, edition, *_ in records:
        key = f"b{batch}" if batch else f"d{lead}"
        stamp = f"{count}.{runs}.{edits}.{stale}"
        found.append(Row(key, lead, count, runs, stamp, str(edition), is_stale=stale == count))
    total = records[0][-1] if records else 0
    return found, total


def decided_row(key: str) -> Row:
    """What stands in the place of a row that has left the queue."""
    return Row(key, lead=number_of(key) if key.startswith("d") else 0)


def fill(playbook: Playbook, drawn: Sequence[Row]) -> None:
    """Give the rows that will be drawn their leading deltas."""
    light = playbook.deltas.light().select_related("batch", "decision")
    deltas = light.in_bulk([row.lead for row in drawn])
    base_ids = {pk: d.base[0] for pk, d in deltas.items() if d.base and d.has_text}
    bases = Revision.objects.defer(*Revision.VECTORS).in_bulk(base_ids.values())
    endings = reversals.find_endings(deltas.values())
    for row in drawn:
        row.delta = deltas.get(row.lead)
        row.base, row.ending = bases.get(base_ids.get(row.lead)), endings.get(row.lead)


def count_decisions(deltas: QuerySet[Delta]) -> int:
    return sum(deltas.aggregate(**DECISIONS).values())


def versions_in(
    playbook: Playbook, filters: Filters, keys: Sequence[str], *, whole_groups: bool
) -> dict[int, int]:
    """The deltas in these rows, with their versions. Without `whole_groups`, a group gives only its lead."""
    leads = _numbers(keys, "d")
    among = Q(batch__in=_numbers(keys, "b"))
    if whole_groups and not filters.lists_singly:
        among |= Q(batch=None, group__in=playbook.deltas.filter(pk__in=leads).values("group"))
    # A row's lead is named even if it has been decided since, so that the reviewer hears of that.
    deltas = playbook.deltas.filter(Q(pk__in=leads) | Q(pk__in=filters.deltas(playbook).filter(among)))
    return dict(deltas.order_by("pk").values_list("pk", "version"))


def require_unedited(playbook: Playbook, filters: Filters, editions: Mapping[str, str], actor: Actor) -> None:
    """Refuse if someone else has edited a delta in these rows, which were seen at these editions."""
    for row in rows(playbook, filters, 0, editions)[0]:
        if row.edition == editions[row.key]:
            continue
        members = versions_in(playbook, filters, [row.key], whole_groups=False)
        edited = playbook.deltas.light().filter(pk__in=members, version__gt=1).exclude(editor=actor.name)
        if delta := edited.order_by("pk").first():
            raise Conflict(
                f"{delta.in_words} was {delta.last_change} after you saw it.", id=delta.pk, row=row.key
            )


def look_alikes(playbook: Playbook, filters: Filters, ids: Collection[int]) -> QuerySet[Delta]:
    """The other deltas in the rows of these, where those rows are groups."""
    if filters.lists_singly or not filters.undecided:
        return playbook.deltas.none()
    groups = playbook.deltas.undecided().filter(pk__in=ids, batch=None).values("group")
    grouped = filters.deltas(playbook).filter(group__in=groups, batch=None)
    return grouped.exclude(pk__in=ids).defer(*Delta.VECTORS).order_by("pk")


def number_of(key: str) -> int:
    return int(key[1:])


def _numbers(keys: Collection[str], prefix: str) -> list[int]:
    return [number_of(key) for key in keys if key.startswith(prefix)]
