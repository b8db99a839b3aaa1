"""Making every path, query, cookie and form storable before any view reads it."""

from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, QueryDict, UnreadablePostError

from filmroom.runtime.errors import upload_not_stored
from filmroom.web import errors
from playbooks.errors import TooLarge
from playbooks.limits import MAX_BODY_BYTES, clean, megabytes


class CleanInputs:
    """Middleware. It leaves JSON bodies alone, since the API's parser cleans those."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        request.path_info = clean(request.path_info)
        request.COOKIES = clean(request.COOKIES)
        request.GET = _cleaned(request.GET)  # type: ignore[assignment]
        return self.get_response(request)

    def process_view(self, request: HttpRequest, view: Any, *_: Any) -> HttpResponse | None:
        """Read the form before the CSRF check, which would answer an oversized one with a bare 400."""
        if request.method != "POST" or getattr(view, "csrf_exempt", False):
            return None
        try:
            request.POST = _cleaned(request.POST)  # type: ignore[assignment]
        except RequestDataTooBig:
            limit = megabytes(MAX_BODY_BYTES)
        except TooManyFieldsSent:
            limit = f"{settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields"
        except TooManyFilesSent:
            limit = f"{settings.DATA_UPLOAD_MAX_NUMBER_FILES:,} files"
        except UnreadablePostError:
            raise
        except OSError as error:  # Django copies a large file to the temporary folder.
            return errors.refused(request, upload_not_stored(error))
        else:
            return None
        return errors.refused(request, TooLarge(f"The form is over the limit of {limit}."))


def _cleaned(form: QueryDict) -> QueryDict:
    sent = dict(form.lists())
    if (storable := clean(sent)) == sent:
        return form
    copy = QueryDict(mutable=True)
    for name, values in storable.items():
        copy.setlist(name, values)
    return copy
