"""Which playbooks a person or token reaches, and in what role. Every door asks here."""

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
    maker: str = ""  # Of a token.

    @classmethod
    def of_user(cls, user: User) -> "Access":
        held: dict[int | None, str] = dict(user.memberships.values_list("playbook_id", "role"))
        site_role = "admin" if user.is_superuser else held.get(None)
        return cls(user.username, site_role, {pk: role for pk, role in held.items() if pk})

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
        held = [role for role in (self.site_role, self.roles.get(playbook.parent_id or playbook.pk)) if role]
        if not held:  # Outsiders are not told that it exists.
            raise NotFound(f"There is no playbook named {playbook.slug!r}.")
        actor = Actor(self.name, held[0] if len(held) == 1 else max(held, key=PERSON_ROLES.index))
        # Only approval asks, so agents and most playbooks are spared the query.
        asks = playbook.forbid_self_approval and actor.can("review")
        return replace(actor, aliases=self._aliases()) if asks else actor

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
        """A token is the person who made it. One made on the command line is nobody but itself."""
        person = self.maker or self.name
        if person == OPERATOR.name:
            return frozenset()
        return frozenset([person, *map(str, Token.objects.filter(author=person).only("name"))])
