"""Which playbooks a person or token reaches, and in what role. Every door asks here."""

from dataclasses import dataclass

from django.contrib.auth.models import User
from django.db.models import QuerySet

from filmroom.accounts.models import PERSON_ROLES, Token
from playbooks import catalog
from playbooks.actors import Ability, Actor
from playbooks.errors import Forbidden, NotFound
from playbooks.models import Playbook


@dataclass(frozen=True)
class Access:
    name: str
    site_role: str | None  # Held in every playbook.
    roles: dict[int, str]  # By playbook.

    @classmethod
    def of_user(cls, user: User) -> "Access":
        held: dict[int | None, str] = dict(user.memberships.values_list("playbook_id", "role"))
        site_role = "admin" if user.is_superuser else held.get(None)
        return cls(user.username, site_role, {pk: role for pk, role in held.items() if pk})

    @classmethod
    def of_token(cls, token: Token) -> "Access":
        if token.narrowed:
            return cls(
                str(token), None, dict.fromkeys(token.playbooks.values_list("pk", flat=True), token.role)
            )
        return cls(str(token), token.role, {})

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
        return Actor(self.name, held[0] if len(held) == 1 else max(held, key=PERSON_ROLES.index))

    def enter(self, slug: str, ability: Ability) -> tuple[Playbook, Actor]:
        playbook = catalog.get_playbook(slug)
        actor = self.actor(playbook)
        actor.require(ability)
        return playbook, actor

    def site_admin(self) -> Actor:
        if not self.is_site_admin:
            raise Forbidden("This needs the role admin in all playbooks.")
        return Actor(self.name, "admin")
