"""`GET /healthz`."""

from collections.abc import Callable

from django.db import Error, connection
from django.http import HttpRequest, HttpResponse, JsonResponse

View = Callable[[HttpRequest], HttpResponse]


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
        except Error:
            return JsonResponse({"detail": "The database does not answer."}, status=503)
        return JsonResponse({"status": "ok"})

    return middleware
