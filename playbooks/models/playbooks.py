import uuid

from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import connection, models
from django.db.models import QuerySet

from playbooks.errors import NotFound
from playbooks.models import locks


class Playbook(models.Model):
    class Selection(models.TextChoices):
        AUTO = "auto"
        FULL = "full"
        PRELOAD = "preload"

    class ReflectOn(models.TextChoices):
        ALL = "all"
        FLAGGED = "flagged"

    slug = models.SlugField(max_length=64, unique=True)
    name = models.CharField(max_length=120)
    description = models.TextField(blank=True)
    guidance = models.TextField(blank=True)
    sections = models.JSONField(default=list, blank=True)

    token_budget = models.PositiveIntegerField(default=32_000, validators=[MinValueValidator(1)])
    max_entries = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    selection = models.CharField(max_length=8, choices=Selection, default=Selection.AUTO)
    withhold_rate = models.FloatField(default=0, validators=[MinValueValidator(0), MaxValueValidator(0.5)])
    reflect = models.BooleanField(default=True)
    quiet_seconds = models.PositiveIntegerField(default=300, validators=[MaxValueValidator(30 * 86_400)])
    screen = models.BooleanField(default=False)
    screen_with_jev = models.BooleanField(default=False)  # The screen's model then only stands in for Jev.
    success_means = models.TextField(blank=True)  # The team's own sentence, which the screen judges by.
    reflect_on = models.CharField(max_length=8, choices=ReflectOn, default=ReflectOn.ALL)
    reflections_per_day = models.PositiveIntegerField(null=True, blank=True)
    min_support = models.PositiveIntegerField(default=1, validators=[MinValueValidator(1)])
    staged = models.BooleanField(default=False)  # Approvals reach staging only.
    citations = models.BooleanField(default=True)  # Contexts hold keys, and ask the agent to cite them.
    replay_first = models.BooleanField(default=False)  # The Curator's deltas wait for their replay.
    replay_cap = models.FloatField(default=2, validators=[MinValueValidator(0.01)])  # Dollars for one replay.
    forbid_self_approval = models.BooleanField(default=False)
    redact_personal = models.BooleanField(default=False)
    daily_cap = models.FloatField(null=True, blank=True, validators=[MinValueValidator(0)])
    retention_days = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    # An outcome that is only a score is a success from this score on.
    success_score = models.FloatField(null=True, blank=True)

    # The newest release, kept here so that publishing never has to read the whole playbook.
    release = models.PositiveIntegerField(default=0)
    tokens = models.PositiveIntegerField(default=0)
    entry_count = models.PositiveIntegerField(default=0)
    next_key = models.PositiveBigIntegerField(default=1)
    promoted = models.PositiveIntegerField(default=0)  # It means nothing unless `staged`. Read `production`.

    # Set on an experiment's private copy, which no page lists and no agent reads.
    # A playbook that is being deleted is its own parent, which hides it in the same way.
    parent = models.ForeignKey("self", models.CASCADE, null=True, blank=True, related_name="copies")
    is_sample = models.BooleanField(default=False)
    created_at = models.DateTimeField(auto_now_add=True)
    # Restoring a backup reuses ids and release numbers. It renews this, which caches include in their keys.
    cache_id = models.UUIDField(default=uuid.uuid4, editable=False, db_column="incarnation")

    # The `provider:name` for each role. This field comes last because it hides the module `models`.
    models = models.JSONField(default=dict, blank=True)

    def __str__(self) -> str:
        return self.slug

    @property
    def production(self) -> int:
        return self.promoted if self.staged else self.release

    @property
    def reflects_on_all(self) -> bool:
        """Whether runs go straight to the Reflector, with nothing to look at them or choose among them."""
        return not self.screen and self.reflect_on == self.ReflectOn.ALL and self.reflections_per_day is None

    def lock(self) -> None:
        """Wait for all other writers, then reload. `locks` explains the two locks that this takes.

        The row lock is a weak one, so inserts that merely refer to the playbook never wait for it.
        """
        locks.lock_review(self.pk)
        self._reload(Playbook.objects.select_for_update(no_key=True))

    def lock_review(self) -> None:
        """As `lock`, for work that grows with the data: runs still arrive, until `lock_runs`."""
        locks.lock_review(self.pk)
        self._reload(Playbook.objects.all())

    def lock_runs(self) -> None:
        """After `lock_review`, before changing a row that an arriving run may change. Nothing is reloaded."""
        connection.check_constraints()  # Left to the commit, they would be checked under the lock.
        Playbook.objects.select_for_update(no_key=True).only("pk").get(pk=self.pk)

    def _reload(self, rows: "QuerySet[Playbook]") -> None:
        try:
            self.refresh_from_db(from_queryset=rows)
        except Playbook.DoesNotExist:
            raise NotFound(f"The playbook {self.slug} was deleted.") from None
