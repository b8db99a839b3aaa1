"""Creating people, and giving and taking their roles."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from django.contrib.auth.models import User
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import OuterRef, Q, QuerySet, Subquery

from filmroom.accounts import tokens
from filmroom.accounts.models import PERSON_ROLES, Invitation, Membership, Token, lock_table
from playbooks import audit
from playbooks.actors import Actor
from playbooks.errors import Conflict, Invalid, NotFound
from playbooks.limits import clean
from playbooks.models import Playbook
from playbooks.text import plural


def get_user(name: str) -> User:
    user = User.objects.filter(username=User.normalize_username(clean(name).strip())).first()
    if user is None:
        raise NotFound(f"Nobody has the username {name!r}.")
    return user


def get_member(name: str, playbook: Playbook | None) -> User:
    """A playbook's admin finds only people with a role there, and so cannot probe for other usernames."""
    roles = Membership.objects.filter(Q(playbook=playbook) | Q(playbook=None), user__username=name)
    if playbook and not roles.exists():
        raise NotFound(f"{name} has no role in {playbook.name}. Send them an invitation.")
    return get_user(name)


def listed() -> QuerySet[User]:
    return User.objects.order_by("-is_active", "username").prefetch_related("memberships__playbook")


def listed_for(playbook: Playbook | None) -> QuerySet[User]:
    """The people who reach this playbook or, with none, everyone. Each has a `role` and a `site_role`."""
    roles = Membership.objects.filter(user=OuterRef("pk")).values("role")
    found = listed().annotate(
        role=Subquery(roles.filter(playbook=playbook)), site_role=Subquery(roles.filter(playbook=None))
    )
    if playbook:
        return found.filter(Q(role__isnull=False) | Q(site_role__isnull=False), is_active=True)
    return found


def admins(playbook: Playbook | None = None) -> QuerySet[User]:
    """Who can manage this playbook or, with none, the site."""
    roles = Membership.objects.filter(Q(playbook=None) | Q(playbook=playbook), role="admin")
    return User.objects.filter(Q(pk__in=roles.values("user")) | Q(is_superuser=True), is_active=True)


def check_role(role: str) -> None:
    if role not in PERSON_ROLES:
        raise Invalid(f"A person's role is one of {', '.join(PERSON_ROLES)}, not {role!r}.")


@transaction.atomic
def create_user(name: str, password: str, role: str, actor: Actor, playbook: Playbook | None = None) -> User:
    user = User(username=User.normalize_username(clean(name).strip()))
    try:
        User._meta.get_field("username").clean(user.username, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    _assign_password(user, password)
    lock_table(User)
    # Ada could pass for ada in the history. This compares in Python, since PostgreSQL's idea of case varies.
    if user.username.casefold() in map(str.casefold, User.objects.values_list("username", flat=True)):
        raise Conflict(f"The username {user.username} is taken.")
    user.save()
    set_role(user, role, actor, playbook)
    return user


@transaction.atomic
def set_password(user: User, password: str, actor: Actor) -> None:
    """This signs the person out everywhere, because sessions are tied to the password's hash."""
    actor.require("manage")
    _assign_password(user, password)
    user.save(update_fields=["password"])
    audit.record(None, actor, "password", f"Set the password of {user.username}")


def set_role(user: User, role: str | None, actor: Actor, playbook: Playbook | None = None) -> str:
    """In one playbook, or in all; None takes the role away. Returns a sentence that says what was done."""
    actor.require("manage")
    with _keeping_an_admin(user, playbook):
        if role is None:
            user.memberships.filter(playbook=playbook).delete()
            summary = f"Took away the role of {user.username}"
        else:
            check_role(role)
            Membership.objects.update_or_create(user=user, playbook=playbook, defaults={"role": role})
            summary = f"Made {user.username} {role}"
        audit.record(playbook, actor, "role", summary)
    return f"{summary}."


@transaction.atomic
def change_role(
    user: User, role: str | None, actor: Actor, playbook: Playbook | None, revoke: Collection[int] = ()
) -> str:
    """As `set_role`. Someone whose role is lowered still knows the secrets of the tokens that they made.

    So this revokes those of them whose ids are in `revoke`, and the message names any that they
    could not make again.
    """
    before = role_in(user, playbook)
    message = set_role(user, role, actor, playbook)
    if role not in lower_roles(before):
        return message
    made = tokens.made_by([user.username], playbook)
    revoked = [token for token in made if token.pk in revoke]
    for token in revoked:
        tokens.revoke(token, actor)
    if revoked:
        message += f" Revoked {plural(len(revoked), 'token')} that they made."
    if left := [token.label for token in made if token not in revoked and not _may_keep(user, token)]:
        message += f" Still working, and made by them: {plural(len(left), 'token')} ({', '.join(left)})."
    return message


def role_in(user: User, playbook: Playbook | None) -> str | None:
    return user.memberships.filter(playbook=playbook).values_list("role", flat=True).first()


def lower_roles(role: str | None) -> list[str | None]:
    """None stands for no role."""
    ladder = [None, *PERSON_ROLES]
    return ladder[: ladder.index(role)]


def _may_keep(user: User, token: Token) -> bool:
    """Whether they could make such a token again, as an admin of all that it reaches."""
    reached = token.playbooks.all() if token.narrowed else [None]
    return all(admins(playbook).filter(pk=user.pk).exists() for playbook in reached)


def deactivate(user: User, actor: Actor, revoke: Collection[int] = ()) -> str:
    """Shut a person out. Their name stays in the history, and their roles wait for `reactivate`.

    They know the secrets of the tokens that they made, so those are revoked. An agent's token may be
    serving customers, so it is revoked only if its id is in `revoke`.
    """
    actor.require("manage")
    with _keeping_an_admin(user, None):
        User.objects.filter(pk=user.pk).update(is_active=False)
        audit.record(None, actor, "deactivate", f"Deactivated {user.username}")
        made = tokens.made_by([user.username], None)
        revoked = [token for token in made if token.role != "agent" or token.pk in revoke]
        for token in revoked:
            tokens.revoke(token, actor)
    message = f"Deactivated {user.username}."
    if revoked:
        message += f" Revoked {plural(len(revoked), 'token')} that they made."
    if left := len(made) - len(revoked):
        message += f" Still working, and best replaced: {plural(left, 'agent token')} that they made."
    return message


@transaction.atomic
def reactivate(user: User, actor: Actor) -> str:
    actor.require("manage")
    if User.objects.filter(pk=user.pk, is_active=False).update(is_active=True):
        audit.record(None, actor, "reactivate", f"Reactivated {user.username}")
    return f"Reactivated {user.username}."


@contextmanager
def _keeping_an_admin(user: User, playbook: Playbook | None) -> Iterator[None]:
    with transaction.atomic():
        # Two admins who demote each other at once take turns here, so the second sees the first.
        list(Membership.objects.select_for_update().filter(role="admin").order_by("pk"))
        had_one = admins(playbook).exists()
        yield
        if had_one and not admins(playbook).exists():
            where = playbook.name if playbook else "the site"
            raise Conflict(f"{user.username} is the last admin of {where}. Make someone else admin first.")
        # A former admin's invitations are deleted, or they could use one to let themselves back in.
        for invitation in Invitation.objects.filter(author=user.username):
            if not admins(invitation.playbook).filter(pk=user.pk).exists():
                invitation.delete()


def _assign_password(user: User, password: str) -> None:
    password = clean(password)
    try:
        validate_password(password, user)
    except ValidationError as error:
        raise Invalid(" ".join(error.messages)) from None
    user.set_password(password)
