"""`GET /healthz`."""

import threading
from collections.abc import Callable
from contextlib import suppress

from cachetools import TTLCache, cached
from django.db import Error, ProgrammingError, connection, transaction
from django.http import HttpRequest, HttpResponse, JsonResponse

from playbooks.models import outages

View = Callable[[HttpRequest], HttpResponse]

WRITE_EVERY_SECONDS = 10  # Anyone may ask, and each trial leaves a few dead rows in PostgreSQL's catalogue.


def health_check(get_response: View) -> View:
    """The first middleware, since load balancers probe by IP address and in plain HTTP.

    Valkey is not asked: contexts are served and runs accepted without it.
    """

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path != "/healthz":
            return get_response(request)
        try:
            with connection.cursor() as cursor:
                cursor.execute("SELECT 1")
            failure = "" if "reads" in request.GET else recent_try()
        except Error as error:
            failure = outages.cause_of(error) or "The database failed."
        return JsonResponse({"detail": failure}, status=503) if failure else JsonResponse({"status": "ok"})

    return middleware


def try_writing() -> str:
    """A new table needs new space, where a row might still fit a page. A role that may make none passes."""
    with suppress(ProgrammingError), outages.optional_write() as write, transaction.atomic():
        with connection.cursor() as cursor:
            cursor.execute("CREATE TEMPORARY TABLE health AS SELECT generate_series(1, 2000)")
        transaction.set_rollback(True)
    return write.failure


recent_try = cached(TTLCache(1, WRITE_EVERY_SECONDS), lock=threading.Lock())(try_writing)
