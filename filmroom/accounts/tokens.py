"""API tokens. Only a hash of each is stored."""

import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from filmroom.accounts.models import Token, hash_secret
from playbooks import audit
from playbooks.actors import ROLES, Actor
from playbooks.errors import Invalid, NotFound, Refused
from playbooks.limits import clean
from playbooks.models import Playbook


class Unauthenticated(Refused):
    status = 401


@transaction.atomic
def create_token(
    name: str, role: str, actor: Actor, playbooks: Sequence[Playbook] = (), days: int | None = None
) -> str:
    """Returns the secret, which cannot be read again. With no playbooks, it reaches all."""
    actor.require("manage")
    name = " ".join(clean(name).split())
    if not 0 < len(name) <= 100:
        raise Invalid("A token's name has 1 to 100 characters.")
    if role not in ROLES:
        raise Invalid(f"A token's role is one of {', '.join(ROLES)}, not {role!r}.")
    if days is not None and not 1 <= days <= 3650:
        raise Invalid("A token expires in 1 to 3,650 days, or never.")
    secret = f"fr_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(
        name=name,
        role=role,
        digest=hash_secret(secret),
        hint=secret[:8],
        narrowed=bool(playbooks),
        author=actor.name,
        expires_at=timezone.now() + timedelta(days) if days else None,
    )
    token.playbooks.set(playbooks)
    _record(token, actor, f"Created the {role} {token}")
    return secret


@transaction.atomic
def revoke(token: Token, actor: Actor) -> None:
    actor.require("manage")
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        _record(token, actor, f"Revoked the {token}")


def get_token(token_id: int) -> Token:
    token = Token.objects.filter(pk=token_id).first()
    if token is None:
        raise NotFound(f"There is no token {token_id}.")
    return token


def listed() -> QuerySet[Token]:
    """Newest first, the revoked ones last."""
    return Token.objects.order_by("-revoked_at", "-pk").prefetch_related("playbooks")


def authenticate(secret: str) -> Token:
    token = Token.objects.filter(digest=hash_secret(secret)).first()
    now = timezone.now()
    if token is None:
        raise Unauthenticated("This token is not known here.")
    if token.revoked_at:
        raise Unauthenticated("This token was revoked.")
    if token.expires_at and token.expires_at <= now:
        raise Unauthenticated(f"This token expired on {token.expires_at:%Y-%m-%d}.")
    if token.used_at is None or now - token.used_at > timedelta(minutes=5):  # Not a write for every call.
        Token.objects.filter(pk=token.pk).update(used_at=now)
    return token


def _record(token: Token, actor: Actor, summary: str) -> None:
    scopes: list[Playbook | None] = [*token.playbooks.all()]
    for playbook in scopes or [None]:
        audit.record(playbook, actor, "token", summary)
