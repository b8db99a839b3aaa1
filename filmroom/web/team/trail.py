"""The audit trail: who changed what."""

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.http import content_disposition_header

from filmroom.web.pages import paged, text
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
    return show(
        request,
        playbook,
        "team/audit.html",
        page=paged(request, _filtered(events, request.GET).values(*COLUMNS.values())),
        actors=events.order_by("actor").values_list("actor", flat=True).distinct(),
        actions=events.order_by("action").values_list("action", flat=True).distinct(),
        download=address("audit_csv", playbook),
    )


@admin_page()
def download(request: HttpRequest, playbook: Playbook | None, actor: Actor) -> HttpResponse:
    found = _filtered(_events(playbook), request.GET).values_list(*COLUMNS.values())
    rows = ((time.isoformat(timespec="seconds"), *rest) for time, *rest in found.iterator())
    response = HttpResponse(
        tables.write_csv(list(COLUMNS), rows).encode("utf-8-sig"), "text/csv; charset=utf-8"
    )
    response["Content-Disposition"] = (
        content_disposition_header(True, f"{playbook or 'site'}-audit.csv") or ""
    )
    return response


def _events(playbook: Playbook | None) -> QuerySet[Event]:
    """The site's trail takes in every playbook's, but not those of experiments' private copies."""
    return playbook.events.all() if playbook else Event.objects.filter(playbook__parent=None)


def _filtered(events: QuerySet[Event], form: QueryDict) -> QuerySet[Event]:
    asked = {"actor": text(form, "person"), "action": text(form, "action")}
    return events.filter(**{name: value for name, value in asked.items() if value}).order_by("-pk")
