"""Drawing the inbox: whole, or just the parts that an action changed."""

from typing import Any

from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django_htmx.http import push_url

from filmroom.web.inbox import queue
from filmroom.web.inbox.cards import card
from filmroom.web.inbox.queue import Filters, Row
from filmroom.web.pages import integer, playbook_page, url
from playbooks.actors import Actor
from playbooks.models import Delta, Op, Playbook, Status
from playbooks.rendering import Served
from playbooks.review import proposals, similarity, undo
from playbooks.serving import snapshots
from playbooks.serving.selection import likeliest
from playbooks.text.embeddings import Vector

SIMILAR = 0.5  # Cosine below which a neighbour is not worth a reviewer's glance.

REASONS = (
    "Wrong: following it would do harm",
    "Too specific to one task or customer",
    "Too vague to act on",
    "The playbook says this already",
    "The run does not show this",
)


class Screen:
    """The queue as it is now, beside the rows that the browser says it has."""

    def __init__(self, request: HttpRequest, playbook: Playbook, actor: Actor, also: str = "") -> None:
        self.request, self.playbook, self.actor = request, playbook, actor
        self.form: QueryDict = request.POST if request.method == "POST" else request.GET
        self.filters = Filters.read(self.form)
        self.shown = dict(value.partition(":")[::2] for value in self.form.getlist("shown"))
        found, self.total = queue.rows(
            playbook, self.filters, len(self.shown) + queue.PAGE, [*self.shown, also]
        )
        self.rows = {row.key: row for row in found}

    def after(self, key: str) -> str:
        """The row to turn to once this one is decided, in the order that the reviewer sees."""
        order = list(self.shown)
        place = order.index(key) if key in order else 0
        return next((each for each in (*order[place:], *order, *self.rows) if each in self.rows), "")

    def first(self) -> str:
        """The first row that one key can approve, if there is one."""
        rows = list(self.rows.values())
        if len(rows) < self.total and all(row.is_stale for row in rows):
            rows, _ = queue.rows(self.playbook, self.filters, self.total, [])
        return next((row.key for row in rows if not row.is_stale), "") or self.after("")

    def context(self) -> dict[str, Any]:
        kept = [key for key in self.shown if key in self.rows]
        size = max(queue.PAGE, len(kept) + queue.PAGE * ("more" in self.form))
        added = [row for row in list(self.rows.values())[:size] if row.key not in self.shown]
        now = (
            self.rows.get(key) or Row(key, queue.number_of(key) * key.startswith("d")) for key in self.shown
        )
        changed = [row for row in now if row.stamp != self.shown[row.key]]
        queue.fill(self.playbook, [*added, *changed])
        unfiltered = {"inbox_count": self.total} if not self.filters.query else {}
        return {
            "filters": self.filters,
            "added": added,
            "changed": changed,
            "picked": self.form.getlist("picked"),
            "left": self.total,
            "decided": len(self.shown) - len(kept),
            "in_all": len(self.shown) - len(kept) + self.total,
            "unshown": self.total - len(kept) - len(added),
            "last": undo.last_decision(self.playbook, self.actor),
            **unfiltered,
        }

    def update(self, key: str | None, status: int = 200, **extra: Any) -> HttpResponse:
        """Redraw changed rows, and the card too unless `key` is None."""
        context = {**self.context(), **extra}
        if key is not None:
            context["card"] = card(self.request, self.playbook, self.filters, key, extra.get("mine"))
        response = render(self.request, "inbox/update.html", context, status=status)
        moved = key is not None and key != self.form.get("at")
        return push_url(response, address(self.playbook, self.filters, key or "")) if moved else response


def address(playbook: Playbook, filters: Filters, key: str) -> str:
    return url("inbox", playbook, **filters.query, **{"whole" if key.startswith("b") else "delta": key[1:]})


def asked_key(request: HttpRequest) -> str:
    named = ((prefix, request.GET.get(name)) for prefix, name in (("d", "delta"), ("b", "whole")))
    return next((f"{prefix}{integer(value, 'The id')}" for prefix, value in named if value), "")


@playbook_page(tab="inbox")
def inbox(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    screen = Screen(request, playbook, actor)
    context = {
        **screen.context(),
        "card": card(request, playbook, screen.filters, asked_key(request) or screen.first()),
        "opened": playbook.batches.filter(pk=screen.filters.batch).first() if screen.filters.batch else None,
        "statuses": [status for status in Status.values if status != Status.PENDING],
        "ops": Op.values,
        "reasons": REASONS,
        "shows": {name: label for name, (label, _) in queue.SHOWS.items()},
    }
    return render(request, "inbox/page.html", context)


@playbook_page()
def turn_to(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    filters, key = Filters.read(request.GET), asked_key(request)
    context = {"card": card(request, playbook, filters, key), "filters": filters, "oob": True}
    return push_url(render(request, "inbox/card.html", context), address(playbook, filters, key))


@playbook_page(post=True)
def refresh(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Polled. It leaves the card alone, unless there was none."""
    screen = Screen(request, playbook, actor)
    return screen.update(
        screen.after("") if screen.rows and not request.POST.get("at") else None, arrived=True
    )


@playbook_page()
def similar(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    delta = proposals.get_delta(playbook, delta_id)
    context = {"delta": delta, "filters": Filters.read(request.GET), **neighbours(delta, 3)}
    return render(request, "inbox/similar.html", context)


def neighbours(delta: Delta, most: int, floor: float = SIMILAR) -> dict[str, Any]:
    playbook, vector = delta.playbook, similarity.vector_of(delta)
    found: dict[str, list[Any]] = {
        "entries": _nearest_served(playbook, vector, most, delta.targets),
        "pending": similarity.nearest_deltas(playbook, vector, Status.PENDING, most, [delta.pk]),
        "rejected": similarity.nearest_deltas(playbook, vector, Status.REJECTED, 1, [delta.pk]),
    }
    return {name: [pair for pair in near if pair[1] >= floor] for name, near in found.items()}


def _nearest_served(
    playbook: Playbook, vector: Vector, most: int, but: list[str]
) -> list[tuple[Served, float]]:
    """From memory: every card asks, and the database would read each entry's vector."""
    snapshot = snapshots.current(playbook)
    cosines = snapshot.matrices(inline=0)[0] @ vector
    near = ((snapshot.entries[row], float(cosines[row])) for row in likeliest(cosines, most + len(but)))
    return [pair for pair in near if pair[0].key not in but][:most]
