"""Which playbooks a person or token reaches, and in what role. Pages and the API both ask here."""

from dataclasses import dataclass, replace

from django.contrib.auth.models import User
from django.db.models import QuerySet

from filmroom.accounts.models import PERSON_ROLES, Token
from playbooks import catalog
from playbooks.actors import OPERATOR, Ability, Actor
from playbooks.errors import Forbidden, NotFound
from playbooks.models import Playbook


@dataclass(frozen=True)
class Access:
    name: str
    site_role: str | None  # Held in every playbook.
    roles: dict[int, str]  # By playbook.
    maker: str = ""  # For a token, the name of whoever made it.

    @classmethod
    def of_user(cls, user: User) -> "Access":
        roles: dict[int | None, str] = dict(user.memberships.values_list("playbook_id", "role"))
        site_role = "admin" if user.is_superuser else roles.get(None)
        return cls(user.username, site_role, {pk: role for pk, role in roles.items() if pk})

    @classmethod
    def of_token(cls, token: Token) -> "Access":
        if token.narrowed:
            reached = token.playbooks.values_list("pk", flat=True)
            return cls(str(token), None, dict.fromkeys(reached, token.role), token.author)
        return cls(str(token), token.role, {}, token.author)

    @property
    def is_site_admin(self) -> bool:
        return self.site_role == "admin"

    def playbooks(self) -> QuerySet[Playbook]:
        shown = Playbook.objects.filter(parent=None).order_by("name", "pk")
        return shown if self.site_role else shown.filter(pk__in=self.roles)

    def actor(self, playbook: Playbook) -> Actor:
        own_role = self.roles.get(playbook.parent_id or playbook.pk)
        role = self.site_role or own_role
        if role is None:  # Outsiders are not told that the playbook exists.
            raise NotFound(f"There is no playbook named {playbook.slug!r}.")
        if own_role and own_role != role:
            role = max(role, own_role, key=PERSON_ROLES.index)
        actor = Actor(self.name, role)
        # Aliases cost a query, and matter only where people may not approve their own deltas.
        if playbook.forbid_self_approval and actor.can("review"):
            return replace(actor, aliases=self._aliases())
        return actor

    def enter(self, slug: str, ability: Ability) -> tuple[Playbook, Actor]:
        playbook = catalog.get_playbook(slug)
        actor = self.actor(playbook)
        actor.require(ability)
        return playbook, actor

    def site_admin(self) -> Actor:
        if not self.is_site_admin:
            raise Forbidden("This needs the role admin in all playbooks.")
        return Actor(self.name, "admin")

    def _aliases(self) -> frozenset[str]:
        """A person and the tokens that they made count as one. A token from the command line stands alone."""
        person = self.maker or self.name
        if person == OPERATOR.name:
            own, names = Token.objects.filter(label=self.name.removeprefix("token ")), set()
        else:
            own, names = Token.objects.filter(author=person), {person}
        # In release 0.1.0, tokens that shared a name all signed with it. Such a name is nobody's label.
        shared = own.exclude(name__in=Token.objects.values("label")).values_list("name", flat=True)
        return frozenset([*names, *map(str, own.only("label")), *(f"token {name}" for name in shared)])
