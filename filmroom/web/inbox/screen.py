"""Drawing the inbox: whole, or just the parts that an action changed."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django_htmx.http import push_url

from filmroom.web.inbox.cards import card
from filmroom.web.inbox.forms import CardForm, Drawn, FilterForm, ScreenForm
from filmroom.web.pages import playbook_page, url
from playbooks.actors import Actor
from playbooks.models import Op, Playbook, Status
from playbooks.review import proposals, queue, undo
from playbooks.serving import search

PAGE = 60
REASONS = (
    "Wrong: following it would do harm",
    "Too specific to one task or customer",
    "Too vague to act on",
    "The playbook says this already",
    "The run does not show this",
)


class Screen:
    """The queue as it is now, beside the rows that the browser says it has."""

    def __init__(
        self, request: HttpRequest, playbook: Playbook, actor: Actor, form: ScreenForm, also: str = ""
    ) -> None:
        self.request, self.playbook, self.actor = request, playbook, actor
        self.sent, self.filters = form.cleaned_data, form.filters()
        self.shown: dict[str, Drawn] = self.sent["shown"]
        self.held = form.picked_editions()
        found, self.total = queue.rows(playbook, self.filters, len(self.shown) + PAGE, [*self.shown, also])
        self.rows = {row.key: row for row in found}

    def after(self, key: str) -> str:
        """The row to turn to once this one is decided, in the order that the reviewer sees."""
        order = list(self.shown)
        place = order.index(key) if key in order else 0
        candidates = [*order[place:], *order[:place], *self.rows]
        return next((each for each in candidates if each in self.rows), "")

    def mark_seen(self, key: str) -> None:
        """The reviewer is being shown this row as it is now, so its next decision may go ahead."""
        self.held.pop(key, None)

    def first(self) -> str:
        """The first row that one key can approve, if there is one."""
        rows = list(self.rows.values())
        if len(rows) < self.total and all(row.is_stale for row in rows):
            rows, _ = queue.rows(self.playbook, self.filters, self.total, [])
        return next((row.key for row in rows if not row.is_stale), "") or self.after("")

    def context(self) -> dict[str, Any]:
        kept = [key for key in self.shown if key in self.rows]
        size = len(kept) + PAGE if self.sent["more"] else max(PAGE, len(kept))
        added = [row for row in list(self.rows.values())[:size] if row.key not in self.shown]
        now = [self.rows.get(key) or queue.decided_row(key) for key in self.shown]
        changed = [
            row for row in now if (row.stamp, self.held.get(row.key, row.edition)) != self.shown[row.key]
        ]
        # A ticked row keeps its edition when it is redrawn, or a poll would hide a colleague's edit.
        changed = [replace(row, edition=self.held.get(row.key, row.edition)) for row in changed]
        queue.fill(self.playbook, [*added, *changed])
        context = {
            "filters": self.filters,
            "added": added,
            "changed": changed,
            "picked": self.sent["picked"],
            "left": self.total,
            "decided": len(self.shown) - len(kept),
            "in_all": len(self.shown) - len(kept) + self.total,
            "unshown": self.total - len(kept) - len(added),
            "last": undo.last_decision(self.playbook, self.actor),
        }
        if not self.filters.query:  # This saves the frame from counting the queue again.
            context["inbox_count"] = self.total
        return context

    def update(self, key: str | None, status: int = 200, **extra: Any) -> HttpResponse:
        """Redraw changed rows, and the card too unless `key` is None."""
        context = {**self.context(), **extra}
        if key is not None:
            context["card"] = card(self.request, self.playbook, self.filters, key, extra.get("edit"))
        response = render(self.request, "inbox/update.html", context, status=status)
        if key is None or key == self.sent["at"]:
            return response
        return push_url(response, _address(self.playbook, self.filters, key))


def _address(playbook: Playbook, filters: queue.Filters, key: str) -> str:
    name = "whole" if key.startswith("b") else "delta"
    return url("inbox", playbook, **filters.query, **{name: key[1:]})


@playbook_page(tab="inbox")
def inbox(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = CardForm.read(request.GET)
    screen = Screen(request, playbook, actor, form)
    context = {
        **screen.context(),
        "card": card(request, playbook, screen.filters, form.key() or screen.first()),
        "opened": playbook.batches.filter(pk=screen.filters.batch).first() if screen.filters.batch else None,
        "statuses": [status for status in Status.values if status != Status.PENDING],
        "ops": Op.values,
        "reasons": REASONS,
        "shows": {name: label for name, (label, _) in queue.SHOWS.items()},
    }
    return render(request, "inbox/page.html", context)


@playbook_page()
def turn_to(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    form = CardForm.read(request.GET)
    filters, key = form.filters(), form.key()
    context = {"card": card(request, playbook, filters, key), "filters": filters, "oob": True}
    return push_url(render(request, "inbox/card.html", context), _address(playbook, filters, key))


@playbook_page(post=True)
def refresh(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    """Answer the page's poll. The card is left alone, unless there was none."""
    screen = Screen(request, playbook, actor, ScreenForm.read(request.POST))
    needs_card = screen.rows and not screen.sent["at"]
    return screen.update(screen.after("") if needs_card else None, arrived=True)


@playbook_page()
def similar(request: HttpRequest, playbook: Playbook, actor: Actor, delta_id: int) -> HttpResponse:
    delta = proposals.get_delta(playbook, delta_id)
    context = {
        "delta": delta,
        "filters": FilterForm.read(request.GET).filters(),
        **search.neighbours(delta, 3),
    }
    return render(request, "inbox/similar.html", context)
