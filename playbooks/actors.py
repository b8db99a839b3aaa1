"""Who is acting, and what each role may do."""

from dataclasses import dataclass
from typing import Literal

from playbooks.errors import Forbidden

Ability = Literal["read", "report", "review", "promote", "manage"]

ROLES: dict[str, tuple[Ability, ...]] = {
    "agent": ("read", "report"),
    "viewer": ("read",),
    "reviewer": ("read", "report", "review"),
    "admin": ("read", "report", "review", "promote", "manage"),
}


@dataclass(frozen=True)
class Actor:
    name: str
    role: str
    # Other names that the same person acts under: their username, and the names of the tokens they made.
    aliases: frozenset[str] = frozenset()

    def can(self, ability: Ability) -> bool:
        return ability in ROLES[self.role]

    def require(self, ability: Ability) -> None:
        if not self.can(ability):
            roles = " or ".join(role for role, abilities in ROLES.items() if ability in abilities)
            raise Forbidden(f"This needs the role {roles}; {self.name} has the role {self.role}.")


# Models propose, so they hold the role that cannot approve. Usernames have no spaces, so no
# person can share these names.
CURATOR = Actor("the Curator", "agent")
UPKEEP = Actor("scheduled upkeep", "agent")
OPERATOR = Actor("the command line", "admin")
