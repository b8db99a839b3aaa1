"""The WSGI application."""

import json
import os
from collections.abc import Iterable
from io import BytesIO
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.conf import settings
from django.core.wsgi import get_wsgi_application


def with_chunked_bodies(application: WSGIApplication) -> WSGIApplication:
    """Streaming clients send no Content-Length, and Django takes such a body to be empty."""

    def measured(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
            limit = settings.DATA_UPLOAD_MAX_MEMORY_SIZE
            body = environ["wsgi.input"].read(limit + 1)
            if len(body) > limit:
                start_response("413 Content Too Large", [("Content-Type", "application/json")])
                return [json.dumps({"detail": f"The body is over the limit of {limit >> 20} MB."}).encode()]
            environ.update({"wsgi.input": BytesIO(body), "CONTENT_LENGTH": str(len(body))})
        return application(environ, start_response)

    return measured


os.environ.setdefault("DJANGO_SETTINGS_MODULE", "filmroom.settings")

application = with_chunked_bodies(get_wsgi_application())
