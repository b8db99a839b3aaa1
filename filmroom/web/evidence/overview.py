from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from filmroom.web.evidence import effects, heat, rankings, upkeep
from filmroom.web.pages import playbook_page
from playbooks.actors import Actor
from playbooks.insight import summary
from playbooks.models import Playbook


@playbook_page(tab="evidence")
def page(request: HttpRequest, playbook: Playbook, actor: Actor) -> HttpResponse:
    usage = summary.read(playbook)
    context = {
        "usage": usage,
        "upkeep": upkeep.state(playbook),
        "heat": heat.draw(request, playbook, usage, rows=12),
        "effects": effects.overview(playbook),
        "rankings": rankings.overview(playbook, usage),
    }
    return render(request, "evidence/overview.html", context)
