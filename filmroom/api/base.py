"""What all routes share: authentication, parsing, paging and the shape of errors."""

import json
import logging
from collections.abc import Callable, Sequence
from typing import Any, Literal

from django.core.exceptions import RequestDataTooBig
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, JsonResponse
from ninja import Field, Schema
from ninja.errors import AuthenticationError, HttpError, ValidationError
from ninja.parser import Parser
from ninja.security import HttpBearer

from filmroom.accounts import rates, tokens
from filmroom.accounts.access import Access
from playbooks.actors import Ability, Actor
from playbooks.errors import Invalid, Refused, TooLarge
from playbooks.limits import MAX_BODY_BYTES, TOO_DEEP, clean, megabytes
from playbooks.models import Playbook, outages

log = logging.getLogger(__name__)

P = "/playbooks/{slug}"


class Bearer(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> Access:
        known = tokens.authenticate(token)
        rates.admit(known)
        return Access.of_token(known)


class CleanJSON(Parser):
    def parse_body(self, request: HttpRequest) -> Any:
        try:
            return clean(json.loads(request.body))
        except RecursionError:
            raise Invalid(TOO_DEEP) from None
        except ValueError as error:
            raise Invalid(f"The body is not JSON: {error}.") from None


class Window(Schema):
    limit: int = Field(100, ge=1, le=1000)
    offset: int = Field(0, ge=0, le=10**9)

    def of(self, rows: QuerySet[Any] | Sequence[Any], present: Callable[[Any], Any]) -> dict[str, Any]:
        count = rows.count() if isinstance(rows, QuerySet) else len(rows)
        return {
            "items": [present(row) for row in rows[self.offset : self.offset + self.limit]],
            "count": count,
        }


class Source(Schema):
    """Which release to read. Give one of the two, or neither."""

    stage: Literal["staging", "production"] | None = None
    release: int | None = Field(None, ge=0, le=10**9)


def access_of(request: HttpRequest) -> Access:
    return request.auth  # type: ignore[attr-defined]


def enter(request: HttpRequest, slug: str, ability: Ability) -> tuple[Playbook, Actor]:
    return access_of(request).enter(slug, ability)


def answer_error(request: HttpRequest, error: Any) -> HttpResponse:
    """Every refusal is `{detail}`: one sentence that names the cause."""
    if isinstance(error, HttpError) and isinstance(error.__cause__, Refused):  # Raised by the parser.
        error = error.__cause__
    if isinstance(error, RequestDataTooBig):
        error = TooLarge(f"The request's body is over the limit of {megabytes(MAX_BODY_BYTES)}.")
    elif isinstance(error, AuthenticationError):
        error = tokens.Unauthenticated("Send a token in the header `Authorization: Bearer TOKEN`.")
    elif isinstance(error, ValidationError):
        error = Invalid("; ".join(_fault(fault) for fault in error.errors[:5]))
    elif isinstance(error, HttpError):
        return JsonResponse({"detail": str(error)}, status=error.status_code)
    facts = {name: fact for name, fact in error.facts.items() if isinstance(fact, str | int | list)}
    headers = {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
    if "retry_after" in facts:
        headers["Retry-After"] = str(facts["retry_after"])
    return JsonResponse({**facts, "detail": str(error)}, status=error.status, headers=headers)


def answer_outage(request: HttpRequest, error: Any) -> HttpResponse:
    """A 503 tells the client to fall back at once, and to send the request again later."""
    if not (cause := outages.cause_of(error)):
        raise error
    log.error("The database failed during %s: %s", request.path, error)
    return JsonResponse({"detail": cause}, status=503)


def _fault(fault: dict[str, Any]) -> str:
    # The location is ("body", the view's argument, field, ...) or ("query", field).
    where, *path = fault["loc"]
    if where == "body":
        path = path[1:]
    field = ".".join(map(str, path)) or where
    return f"{field}: {fault['msg']}"
