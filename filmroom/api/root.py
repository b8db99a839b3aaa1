from django.core.exceptions import RequestDataTooBig
from django.db import Error
from django.http import HttpRequest, HttpResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import NinjaAPI
from ninja.errors import AuthenticationError, HttpError, ValidationError

from filmroom.api import (
    contexts,
    deltas,
    entries,
    evidence,
    experiments,
    files,
    filtering,
    gate,
    otlp,
    playbooks,
    problems,
    releases,
    replays,
    runs,
)
from filmroom.api.base import Bearer, CleanJSON, answer_error, answer_outage
from playbooks.errors import NotFound, Refused

api = NinjaAPI(
    title="Filmroom",
    version="1",
    description="Agents fetch a context and report runs. People review the lessons before they go live.",
    auth=Bearer(),
    parser=CleanJSON(),
    urls_namespace="api",
)

for kind in (Refused, RequestDataTooBig, AuthenticationError, ValidationError, HttpError):
    api.add_exception_handler(kind, answer_error)
api.add_exception_handler(Error, answer_outage)

api.add_router("", playbooks.router)
api.add_router("", contexts.router)
api.add_router("", filtering.router)
api.add_router("", evidence.router)  # Before the runs, whose ids may hold slashes.
api.add_router("", gate.router)
api.add_router("", runs.router)
api.add_router("", problems.router)
api.add_router("", deltas.router)
api.add_router("", entries.router)
api.add_router("", releases.router)
api.add_router("", replays.router)
api.add_router("", otlp.router)
api.add_router("", files.router)
api.add_router("", experiments.router)


@csrf_exempt
def unknown_route(request: HttpRequest, rest: str) -> HttpResponse:
    return answer_error(request, NotFound(f"The API has no route /{rest}. /api/v1/docs lists them."))
