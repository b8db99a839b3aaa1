from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web.evidence import effects, heat, rankings, upkeep
from filmroom.web.pages import playbook_page
from playbooks.actors import Actor
from playbooks.insight import summary
from playbooks.models import Playbook


@playbook_page(tab="evidence")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    reading = summary.read(playbook)
    context = {
        "reading": reading,
        "upkeep": upkeep.state(playbook),
        "heat": heat.draw(request, playbook, reading, rows=12),
        "effects": effects.overview(playbook),
        "rankings": rankings.overview(playbook, reading),
    }
    return render(request, "evidence/overview.html", context)
