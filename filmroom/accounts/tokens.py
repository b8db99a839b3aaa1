"""API tokens. Only a hash of each is stored."""

import itertools
import secrets
from collections.abc import Sequence
from datetime import timedelta

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from filmroom.accounts.access import Access
from filmroom.accounts.models import Token, hash_secret, lock_table
from playbooks import audit
from playbooks.actors import ROLES, Actor
from playbooks.errors import Invalid, NotFound, Refused
from playbooks.limits import clean
from playbooks.models import Playbook, outages


class Unauthenticated(Refused):
    status = 401


@transaction.atomic
def create_token(
    name: str, role: str, actor: Actor, playbooks: Sequence[Playbook] = (), days: int | None = None
) -> str:
    """Returns the secret, which cannot be read again. With no playbooks, the token reaches all."""
    actor.require("manage")
    name = " ".join(clean(name).split())
    if not 0 < len(name) <= 100:
        raise Invalid("A token's name has 1 to 100 characters.")
    if role not in ROLES:
        raise Invalid(f"A token's role is one of {', '.join(ROLES)}, not {role!r}.")
    if days is not None and not 1 <= days <= 3650:
        raise Invalid("A token expires in 1 to 3,650 days, or never.")
    secret = f"fr_{secrets.token_urlsafe(32)}"
    lock_table(Token)
    token = Token.objects.create(
        name=name,
        label=_choose_label(name),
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


def create_from_playbook(
    playbook: Playbook, access: Access, name: str, role: str, days: int | None, *, everywhere: bool
) -> str:
    """Only an admin of the whole site may make a token that reaches beyond this playbook."""
    if everywhere:
        return create_token(name, role, access.site_admin(), [], days)
    return create_token(name, role, access.actor(playbook), [playbook], days)


@transaction.atomic
def revoke(token: Token, actor: Actor) -> None:
    actor.require("manage")
    if Token.objects.filter(pk=token.pk, revoked_at=None).update(revoked_at=timezone.now()):
        _record(token, actor, f"Revoked the {token}")


def revoke_from_playbook(playbook: Playbook, access: Access, token_id: int) -> Token:
    """Only an admin of the whole site may revoke a token that reaches beyond this playbook."""
    token = listed_for(playbook, access).filter(pk=token_id).first()
    if token is None:
        raise NotFound("This playbook has no such token.")
    revoke(token, access.site_admin() if reaches_others(token, playbook) else access.actor(playbook))
    return token


def reaches_others(token: Token, playbook: Playbook) -> bool:
    return not token.narrowed or any(each != playbook for each in token.playbooks.all())


def revocable(names: Sequence[str], playbook: Playbook | None, access: Access) -> list[Token]:
    """Those of `made_by` that this admin may revoke."""
    made = made_by(names, playbook)
    if playbook is None or access.is_site_admin:
        return made
    return [token for token in made if not reaches_others(token, playbook)]


def made_by(names: Sequence[str], playbook: Playbook | None) -> list[Token]:
    """The working tokens that these people made, which reach this playbook or, with none, anything."""
    made = listed().filter(author__in=names)
    if playbook:
        made = made.filter(Q(pk__in=playbook.api_tokens.values("pk")) | Q(narrowed=False))
    return [token for token in made if token.state == "active"]


def get_token(token_id: int) -> Token:
    token = Token.objects.filter(pk=token_id).first()
    if token is None:
        raise NotFound(f"There is no token {token_id}.")
    return token


def listed() -> QuerySet[Token]:
    """Newest first, the revoked ones last."""
    return Token.objects.order_by("-revoked_at", "-pk").prefetch_related("playbooks")


def listed_for(playbook: Playbook, access: Access) -> QuerySet[Token]:
    """The tokens that name this playbook. An admin of the whole site also sees those that reach all."""
    shown = Q(pk__in=playbook.api_tokens.values("pk"))
    if access.is_site_admin:
        shown |= Q(narrowed=False)
    return listed().filter(shown)


def authenticate(secret: str) -> Token:
    token = Token.objects.filter(digest=hash_secret(secret)).first()
    now = timezone.now()
    if token is None:
        raise Unauthenticated("This token is not known here.")
    if token.revoked_at:
        raise Unauthenticated("This token was revoked.")
    if token.expires_at and token.expires_at <= now:
        raise Unauthenticated(f"This token expired on {token.expires_at:%Y-%m-%d}.")
    # The time of last use is approximate, so that most requests write nothing.
    if token.used_at is None or now - token.used_at > timedelta(minutes=5):
        with outages.optional_write():
            Token.objects.filter(pk=token.pk).update(used_at=now)
    return token


def _choose_label(name: str) -> str:
    """A revoked token keeps its label, since the history still names it."""
    similar = Token.objects.filter(label__startswith=name).values_list("name", "label")
    taken = set(itertools.chain.from_iterable(similar))
    numbered = (f"{name} #{number}" for number in itertools.count(2))
    return next(label for label in itertools.chain([name], numbered) if label not in taken)


def _record(token: Token, actor: Actor, summary: str) -> None:
    scopes: list[Playbook | None] = [*token.playbooks.all()]
    for playbook in scopes or [None]:
        audit.record(playbook, actor, "token", summary)
