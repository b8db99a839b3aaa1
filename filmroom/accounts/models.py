import hashlib

from django.contrib.auth.models import User
from django.db import connection, models
from django.utils import timezone

from playbooks.models import Playbook

PERSON_ROLES = ("viewer", "reviewer", "admin")  # Weakest first.


def hash_secret(secret: str) -> str:
    """Secrets are 256 random bits, so a quick hash protects them as well as a slow one."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def lock_table(model: type[models.Model]) -> None:
    """Keep other writers out until this transaction ends, so that a name that is found free stays free."""
    with connection.cursor() as cursor:
        cursor.execute(f"LOCK TABLE {model._meta.db_table} IN SHARE ROW EXCLUSIVE MODE")


class Membership(models.Model):
    """A person's role in one playbook or, with no playbook, in all of them."""

    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    playbook = models.ForeignKey(Playbook, models.CASCADE, null=True, related_name="memberships")
    role = models.CharField(max_length=8)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "playbook"], name="one_role_per_playbook"),
            models.UniqueConstraint(fields=["user"], condition=models.Q(playbook=None), name="one_site_role"),
        ]

    def __str__(self) -> str:
        return f"{self.user} as {self.role}"


class Token(models.Model):
    name = models.CharField(max_length=100)
    # What it signs its writes with: the name, numbered if another token had it, so that each is one author.
    label = models.CharField(max_length=120, unique=True)
    role = models.CharField(max_length=8)
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=12)  # Its first characters, to tell tokens apart.
    # This is stored apart from the list, so that deleting a token's only playbook does not widen it.
    narrowed = models.BooleanField(default=False)
    playbooks = models.ManyToManyField(Playbook, related_name="api_tokens")
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)
    expires_at = models.DateTimeField(null=True)
    revoked_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"token {self.label}"

    @property
    def state(self) -> str:
        if self.revoked_at:
            return "revoked"
        if self.expires_at and self.expires_at <= timezone.now():
            return "expired"
        return "active"


class Invitation(models.Model):
    """A link that works once. The link that creates the first admin is an invitation too."""

    digest = models.CharField(max_length=64, unique=True)
    role = models.CharField(max_length=8)
    playbook = models.ForeignKey(Playbook, models.CASCADE, null=True, related_name="invitations")
    note = models.CharField(max_length=100, blank=True)  # Whom it is for, to tell invitations apart.
    is_first_admin = models.BooleanField(default=False)
    author = models.CharField(max_length=200)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"invitation as {self.role}"


class SignInAttempt(models.Model):
    """A recent sign-in that failed or is still being checked. It has a row for each limit that applies."""

    key = models.CharField(max_length=64, db_index=True)  # A hash: people type passwords as usernames.
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"sign-in attempt {self.pk}"


class Receipt(models.Model):
    """The answer to a form that succeeded lately, kept for a second send of it. See `web/repeats.py`."""

    digest = models.CharField(max_length=64, unique=True)
    answer = models.TextField()  # Encrypted. Nothing that the server stores can open it.
    created_at = models.DateTimeField(default=timezone.now, db_index=True)

    def __str__(self) -> str:
        return f"receipt {self.pk}"
