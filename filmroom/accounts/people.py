"""Creating people, inviting them and giving them roles."""

import secrets
from datetime import timedelta

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import IntegrityError, transaction
from django.utils import timezone

from filmroom.accounts.models import PERSON_ROLES, Invitation, Membership, hash_secret
from playbooks import audit
from playbooks.actors import OPERATOR, Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.limits import clean
from playbooks.models import Playbook

INVITATION_DAYS = 7


@transaction.atomic
def create_user(name: str, password: str, role: str, actor: Actor, playbook: Playbook | None = None) -> User:
    user = User(username=User.normalize_username(clean(name).strip()))
    try:
        User._meta.get_field("username").clean(user.username, user)
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    user.set_password(password)
    try:
        with transaction.atomic():
            user.save()
    except IntegrityError:
        raise Conflict(f"The username {user.username} is taken.") from None
    set_role(user, role, actor, playbook)
    return user


@transaction.atomic
def set_role(user: User, role: str, actor: Actor, playbook: Playbook | None = None) -> None:
    """In one playbook, or in all."""
    actor.require("manage")
    _check(role)
    Membership.objects.update_or_create(user=user, playbook=playbook, defaults={"role": role})
    audit.record(playbook, actor, "role", f"Made {user.username} {role}")


def invite(role: str, actor: Actor, playbook: Playbook | None = None, *, first_admin: bool = False) -> str:
    """The path of a link that works once."""
    actor.require("manage")
    _check(role)
    secret = secrets.token_urlsafe(32)
    Invitation.objects.create(
        digest=hash_secret(secret),
        role=role,
        playbook=playbook,
        is_first_admin=first_admin,
        author=actor.name,
        expires_at=timezone.now() + timedelta(INVITATION_DAYS),
    )
    if not first_admin:
        audit.record(playbook, actor, "invite", f"Made an invitation for the role {role}")
    return f"/join/{secret}/"


def has_admin() -> bool:
    return Membership.objects.filter(playbook=None, role="admin", user__is_active=True).exists()


def first_admin_path() -> str | None:
    """A link that creates the first admin. All such links die once there is one."""
    return None if has_admin() else invite("admin", OPERATOR, first_admin=True)


def get_invitation(secret: str) -> Invitation:
    invitation = Invitation.objects.filter(digest=hash_secret(secret), expires_at__gt=timezone.now()).first()
    if invitation is None or (invitation.is_first_admin and has_admin()):
        raise NotFound("This link has been used or has expired. Ask an admin for another.")
    return invitation


@transaction.atomic
def join(secret: str, name: str, password: str) -> User:
    invitation = get_invitation(secret)
    if not Invitation.objects.filter(pk=invitation.pk).delete()[0]:
        raise NotFound("This link has just been used.")
    return create_user(
        name, password, invitation.role, Actor(invitation.author, "admin"), invitation.playbook
    )


def _check(role: str) -> None:
    if role not in PERSON_ROLES:
        raise Invalid(f"A person's role is one of {', '.join(PERSON_ROLES)}, not {role!r}.")
