"""Errors as a page, as JSON for the API, or as one line for htmx to show beside the form."""

from http import HTTPStatus

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from filmroom.web.pages import into_dialog, is_partial
from filmroom.web.versions import Clash
from playbooks.errors import NeedsConfirmation, Refused

TITLES = {403: "Not allowed", 404: "Nothing here", 409: "Something changed first", 500: "Filmroom failed"}


def refused(request: HttpRequest, error: Refused) -> HttpResponse:
    if not isinstance(error, NeedsConfirmation):
        response = _answer(request, error.status, str(error))
        if isinstance(error, Clash):  # The page offers to send the form again with this.
            response["Seen"] = error.facts["seen"]
        return response
    # The dialog sends the same form again, with `confirm`.
    sent = [(name, value) for name, values in request.POST.lists() for value in values]
    context = {"impact": error.facts["impact"], "sent": sent}
    if not is_partial(request):
        return render(request, "confirm.html", context, status=409)
    return into_dialog(render(request, "parts/confirm.html", context, status=409))


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(
        request, 400, "The request could not be read, or it used a host name that FILMROOM_URL lacks."
    )


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 403, "Your role does not allow this.")


def csrf_failed(request: HttpRequest, reason: str = "") -> HttpResponse:
    return _answer(
        request, 403, f"The form could not be verified. Copy your text and reload the page. {reason}"
    )


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return _answer(request, 404, "There is no page at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    return _answer(
        request, 500, "The server failed. Its log has the cause, and `filmroom doctor` may tell more."
    )


def _answer(request: HttpRequest, status: int, message: str) -> HttpResponse:
    if request.path.startswith("/api/"):
        return JsonResponse({"detail": message}, status=status)
    if is_partial(request):
        return HttpResponse(message, status=status, content_type="text/plain; charset=utf-8")
    context = {"status": status, "title": TITLES.get(status, HTTPStatus(status).phrase), "message": message}
    # Without the request, the page needs no database, which may be what failed.
    with_frame = status < 500 and hasattr(request, "user")
    return HttpResponse(
        render_to_string("error.html", context, request if with_frame else None), status=status
    )
