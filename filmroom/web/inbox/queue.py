"""The inbox's queue. A row is one decision: a delta, a group of look-alikes, or a whole batch."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from django.db import connection
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest, QueryDict

from filmroom.web.pages import integer, text
from playbooks.errors import Invalid
from playbooks.models import Delta, Playbook, Status
from playbooks.text import search_form

PAGE = 60
DECISIONS = {
    "singles": Count("pk", filter=Q(batch=None, group=None)),
    "groups": Count("group", distinct=True, filter=Q(batch=None)),
    "batches": Count("batch", distinct=True),
}
SHOWS = {
    "verified": ("Verified feedback", Q(verified__gt=0)),
    "unverified": ("Unverified feedback", Q(support__gt=0, verified=0)),
    "marked": ("With warnings", ~Q(marks=[]) | Q(contradicts__isnull=False)),
}
# The deltas are grouped once and read three times, which the ORM cannot say.
_ROWS = """
WITH units AS (
    SELECT whole, min(id) AS lead, count(*), sum(support) AS runs, sum(version + refined_version) AS edits,
        count(*) FILTER (WHERE status = 'stale') AS stale, {order} AS weight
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
    batch: int = 0  # An opened batch, whose deltas are rows of their own.

    @classmethod
    def read(cls, form: QueryDict) -> "Filters":
        batch = integer(form["batch"], "batch") if form.get("batch") else 0  # type: ignore[arg-type]
        return cls(text(form, "status"), text(form, "op"), text(form, "show"), text(form, "q").strip(), batch)

    @property
    def query(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}

    @property
    def undecided(self) -> bool:
        return self.status in ("", Status.PENDING, Status.STALE)

    def deltas(self, playbook: Playbook) -> QuerySet[Delta]:
        found = playbook.deltas.filter(status=self.status) if self.status else playbook.deltas.undecided()
        found = found.filter(*(Q(search__contains=word) for word in search_form(self.q).split()))
        if self.show in SHOWS:
            found = found.filter(SHOWS[self.show][1])
        return found.filter(**{name: value for name, value in self.query.items() if name in ("op", "batch")})


@dataclass
class Row:
    key: str  # "d12" for a delta or the group that it leads, "b3" for a batch.
    lead: int
    count: int = 0  # Of deltas. None are left in a row that has been decided.
    support: int = 0
    stamp: str = "gone"  # Changes when the row must be drawn again.
    is_stale: bool = False
    delta: Delta | None = None

    @property
    def is_batch(self) -> bool:
        return self.key.startswith("b")


def rows(playbook: Playbook, filters: Filters, first: int, also: Collection[str]) -> tuple[list[Row], int]:
    """The `first` rows and any whose key is in `also`, with the number of all.

    The best supported lead or, once decided, the latest.
    """
    # A search shows the very deltas that match, wherever they are.
    opened = bool(filters.batch or filters.q)
    columns = ("id", "batch", "group", "support", "version", "refined_version", "status", "rank", "decision")
    deltas, values = filters.deltas(playbook).values(*columns).query.sql_with_params()
    batches, leads = ([number_of(key) for key in also if key.startswith(kind)] for kind in "bd")
    with connection.cursor() as cursor:
        cursor.execute(
            _ROWS.format(deltas=deltas, order="sum(rank)" if filters.undecided else "max(decision)"),
            [not opened, not opened and filters.undecided, *values, first, batches, leads],
        )
        found = cursor.fetchall()
    return [
        Row(f"b{batch}" if batch else f"d{lead}", lead, n, runs, f"{n}.{runs}.{edits}.{stale}", stale == n)
        for batch, lead, n, runs, edits, stale, *_ in found
    ], found[0][-1] if found else 0


def fill(playbook: Playbook, drawn: Sequence[Row]) -> Sequence[Row]:
    """Give the rows that will be drawn their leading deltas."""
    light = playbook.deltas.light().select_related("batch", "decision")
    deltas = light.in_bulk([row.lead for row in drawn])
    for row in drawn:
        row.delta = deltas.get(row.lead)
    return drawn


def count_decisions(deltas: QuerySet[Delta]) -> int:
    return sum(deltas.aggregate(**DECISIONS).values())


def number_of(key: str) -> int:
    return integer(key[1:], "A row's key")


def seen(deltas: Sequence[Any]) -> str:
    """Deltas with their versions, as a page sends them back."""
    return " ".join(f"{delta.pk}:{delta.version}" for delta in deltas)


def read_seen(values: Sequence[str]) -> dict[int, int]:
    pairs = (pair.partition(":") for value in values for pair in value.split())
    return {integer(pk, "A delta's id"): integer(version, "A delta's version") for pk, _, version in pairs}


def chosen(request: HttpRequest, playbook: Playbook, *, whole_groups: bool = True) -> dict[int, int]:
    """The deltas that a reviewer means, with their versions: the ticked rows, or else the card's."""
    form = request.POST
    picked = form.getlist("picked") if form.get("scope") != "card" else []
    if not picked:
        if meant := read_seen([*form.getlist("deltas"), *form.getlist("alike")]):
            return meant
        raise Invalid("Choose a delta first.")
    filters = Filters.read(form)
    leads = [number_of(key) for key in picked if key.startswith("d")]
    among = Q(batch__in=[number_of(key) for key in picked if key.startswith("b")])
    if whole_groups and not (filters.batch or filters.q):
        among |= Q(batch=None, group__in=playbook.deltas.filter(pk__in=leads).values("group"))
    # A ticked delta is named even if it has been decided since, so that the reviewer hears of that.
    deltas = playbook.deltas.filter(Q(pk__in=leads) | Q(pk__in=filters.deltas(playbook).filter(among)))
    return dict(deltas.order_by("pk").values_list("pk", "version"))
