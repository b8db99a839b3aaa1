"""The content security policy, and refusals turned into pages."""

import logging
from collections.abc import Callable

from django.core.exceptions import RequestDataTooBig
from django.http import HttpRequest, HttpResponse

from filmroom.runtime.errors import SetupError
from filmroom.web import errors
from playbooks.errors import Refused, TooLarge
from playbooks.limits import MAX_BODY_BYTES, megabytes
from playbooks.models import outages

log = logging.getLogger(__name__)

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


class Pages:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        response = self.get_response(request)
        # Swagger UI styles its elements inline. Its page shows no user's text.
        loose = request.path == "/api/v1/docs"
        policy = POLICY.replace("style-src 'self'", "style-src 'self' 'unsafe-inline'") if loose else POLICY
        response.headers.setdefault("Content-Security-Policy", policy)
        # Back must not show a fragment, a decided delta, or anything after signing out.
        response.headers.setdefault("Cache-Control", "no-store")
        return response

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, RequestDataTooBig):
            error = TooLarge(f"The form is over the limit of {megabytes(MAX_BODY_BYTES)}.")
        elif cause := outages.cause_of(error):
            log.error("The database failed during %s: %s", request.path, error)
            error = SetupError(cause)
        return errors.refused(request, error) if isinstance(error, Refused) else None
