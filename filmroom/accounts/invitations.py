"""Links that work once, and give whoever opens them a role."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from filmroom.accounts import people
from filmroom.accounts.models import PERSON_ROLES, Invitation, hash_secret
from playbooks import audit
from playbooks.actors import OPERATOR, Actor
from playbooks.errors import Conflict, NotFound
from playbooks.limits import clean
from playbooks.models import Playbook
from playbooks.text import excerpt

DAYS = 7


@transaction.atomic
def invite(role: str, actor: Actor, playbook: Playbook | None = None, note: str = "") -> str:
    """Returns the link's path. Only a hash is stored, so it cannot be read again."""
    actor.require("manage")
    people.check_role(role)
    invitation = Invitation(role=role, playbook=playbook, note=excerpt(clean(note), 100), author=actor.name)
    audit.record(playbook, actor, "invite", f"Made an {_describe(invitation)}")
    return _issue(invitation)


def first_admin_path() -> str | None:
    """A link that creates the first admin. All such links stop working once an admin exists."""
    if people.admins().exists():
        return None
    return _issue(Invitation(role="admin", is_first_admin=True, author=OPERATOR.name))


def waiting(playbook: Playbook | None) -> QuerySet[Invitation]:
    live = Invitation.objects.filter(is_first_admin=False, expires_at__gt=timezone.now())
    return live.filter(playbook=playbook).order_by("-pk")


@transaction.atomic
def revoke(invitation_id: int, actor: Actor, playbook: Playbook | None) -> None:
    actor.require("manage")
    invitation = waiting(playbook).filter(pk=invitation_id).first()
    if invitation is None:
        raise NotFound("That invitation has been used or revoked, or has expired.")
    invitation.delete()
    audit.record(playbook, actor, "invite", f"Revoked an {_describe(invitation)}")


def get_invitation(secret: str) -> Invitation:
    invitation = Invitation.objects.filter(digest=hash_secret(secret), expires_at__gt=timezone.now()).first()
    if invitation is None or (invitation.is_first_admin and people.admins().exists()):
        raise NotFound("This link has been used or has expired. Ask an admin for another.")
    return invitation


@transaction.atomic
def join(secret: str, name: str, password: str) -> User:
    """Use an invitation as a new person."""
    invitation = _spend(secret)
    inviter = Actor(invitation.author, "admin")
    return people.create_user(name, password, invitation.role, inviter, invitation.playbook)


@transaction.atomic
def accept(secret: str, user: User) -> None:
    """Use an invitation as someone with an account. If they have the role already, it is left unused."""
    invitation = _spend(secret)
    if role := equal_or_higher_role(user, invitation):
        raise Conflict(f"You are {role} there already, so the link is left unused.")
    people.set_role(user, invitation.role, Actor(invitation.author, "admin"), invitation.playbook)


def equal_or_higher_role(user: User, invitation: Invitation) -> str | None:
    enough = PERSON_ROLES[PERSON_ROLES.index(invitation.role) :]
    there = Q(playbook=None) | Q(playbook=invitation.playbook)
    return user.memberships.filter(there, role__in=enough).values_list("role", flat=True).first()


def _issue(invitation: Invitation) -> str:
    secret = secrets.token_urlsafe(32)
    invitation.digest, invitation.expires_at = hash_secret(secret), timezone.now() + timedelta(DAYS)
    invitation.save()
    return f"/join/{secret}/"


def _spend(secret: str) -> Invitation:
    invitation = get_invitation(secret)
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise NotFound("This link has just been used.")
    return invitation


def _describe(invitation: Invitation) -> str:
    return f"{invitation} for {invitation.note}" if invitation.note else str(invitation)
