"""The audit trail: who changed what."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.http import content_disposition_header

from filmroom.web.pages import paged
from filmroom.web.team import summaries
from filmroom.web.team.forms import TrailForm
from filmroom.web.team.scope import address, admin_page, show
from playbooks.actors import Actor
from playbooks.models import Event, Playbook
from playbooks.text import tables

COLUMNS = {
    "time": "created_at",
    "playbook": "playbook__slug",
    "person": "actor",
    "action": "action",
    "summary": "summary",
    "release": "release__number",
}


@admin_page()
def trail(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    events = _events(playbook)
    filters = TrailForm.read(request.GET).cleaned_data
    page = paged(request, _filtered(events, **filters).values(*COLUMNS.values()))
    summaries.add_pieces(page)
    return show(
        request,
        playbook,
        "team/audit.html",
        filters=filters,
        page=page,
        actors=events.order_by("actor").values_list("actor", flat=True).distinct(),
        actions=events.order_by("action").values_list("action", flat=True).distinct(),
        download=address("audit_csv", playbook),
    )


@admin_page()
def download(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    filters = TrailForm.read(request.GET).cleaned_data
    found = _filtered(_events(playbook), **filters).values_list(*COLUMNS.values())
    rows = ((time.isoformat(timespec="seconds"), *rest) for time, *rest in found.iterator())
    data = tables.write_csv(list(COLUMNS), rows).encode("utf-8-sig")
    headers = {"Content-Disposition": content_disposition_header(True, f"{playbook or 'site'}-audit.csv")}
    return HttpResponse(data, "text/csv; charset=utf-8", headers=headers)


def _events(playbook: Playbook | None) -> QuerySet[Event]:
    """The site's trail takes in every playbook's, but not those of experiments' private copies."""
    return playbook.events.all() if playbook else Event.objects.filter(playbook__parent=None)


def _filtered(events: QuerySet[Event], person: str, action: str) -> QuerySet[Event]:
    if person:
        events = events.filter(actor=person)
    if action:
        events = events.filter(action=action)
    return events.order_by("-pk")
