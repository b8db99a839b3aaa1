from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.utils import timezone

from playbooks.models.entries import Entry, Wording
from playbooks.models.playbooks import Playbook
from playbooks.models.releases import Release


class Op(models.TextChoices):
    ADD = "add"
    REVISE = "revise"
    MERGE = "merge"
    REMOVE = "remove"
    FIELD_RULE = "field_rule"


class Status(models.TextChoices):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    STALE = "stale"
    MERGED = "merged"
    DELETED = "deleted"


class Origin(models.TextChoices):
    CURATOR = "curator"
    UPKEEP = "upkeep"
    PERSON = "person"
    API = "api", "API"
    IMPORT = "import"
    EXPERIMENT = "experiment"
    SAMPLE = "sample"


class Batch(models.Model):
    """Deltas that arrived together, such as an import, and are reviewed as one."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="batches")
    name = models.CharField(max_length=300)
    author = models.CharField(max_length=200)
    # For an import: the file's path or the exporting playbook, and its rules that needed no delta.
    source = models.TextField(blank=True, default="")
    matches = models.JSONField(default=list)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.name


class Event(models.Model):
    """The audit trail. A decision is the event that its deltas point at, which is what undo reverses."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, null=True, related_name="events")
    actor = models.CharField(max_length=200)
    action = models.CharField(max_length=24)
    summary = models.TextField()
    release = models.ForeignKey(Release, models.SET_NULL, null=True, related_name="+")
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["playbook", "actor", "-id"])]

    def __str__(self) -> str:
        return f"{self.actor}: {self.summary}"


class DeltaQuerySet(models.QuerySet["Delta"]):
    def pending(self) -> "DeltaQuerySet":
        return self.filter(status=Status.PENDING)

    def undecided(self) -> "DeltaQuerySet":
        return self.filter(status__in=[Status.PENDING, Status.STALE])

    def shown(self) -> "DeltaQuerySet":
        return self.exclude(held_until__gt=timezone.now())

    def light(self) -> "DeltaQuerySet":
        return self.defer("embedding", "summary_embedding", "search")


class Delta(Wording):
    """Holds the whole resulting wording, so approving it needs nothing that the reviewer did not see."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="deltas")
    op = models.CharField(max_length=12, choices=Op)
    targets = ArrayField(models.CharField(max_length=120), default=list)  # A merge's survivor is first.
    base = ArrayField(models.BigIntegerField(), default=list)  # The targets' revisions, as written against.
    key = models.CharField(max_length=120, blank=True)  # The key that an imported entry asks for.
    # The entry that was made by approving an add.
    entry = models.ForeignKey(Entry, models.SET_NULL, null=True, related_name="+")
    rationale = models.TextField(blank=True)
    detail = models.JSONField(default=dict)  # Evidence that its proposer wants shown.
    original = models.TextField(blank=True)  # The content as proposed, once a reviewer has changed it.
    fingerprint = models.CharField(max_length=32)  # Equal for deltas that would do the same.
    search = models.TextField(blank=True)

    origin = models.CharField(max_length=12, choices=Origin)
    author = models.CharField(max_length=200)
    editor = models.CharField(max_length=200, blank=True)
    batch = models.ForeignKey(Batch, models.SET_NULL, null=True, related_name="deltas")
    version = models.PositiveIntegerField(default=1)
    created_at = models.DateTimeField(auto_now_add=True)

    status = models.CharField(max_length=10, choices=Status, default=Status.PENDING)
    decision = models.ForeignKey(Event, models.SET_NULL, null=True, related_name="deltas")
    reason = models.TextField(blank=True)
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="parts")

    # Derived in playbooks.review.support.
    support = models.PositiveIntegerField(default=0)
    verified = models.PositiveIntegerField(default=0)
    failures = models.PositiveIntegerField(default=0)
    rank = models.FloatField(default=0)

    marks = models.JSONField(default=list)  # Warnings for the reviewer: [{"kind": ..., "text": ...}].
    contradicts = models.ForeignKey(Entry, models.SET_NULL, null=True, related_name="+")
    group = models.BigIntegerField(null=True)  # Shared by look-alikes, which the inbox shows as one.
    refined_version = models.PositiveIntegerField(default=0)
    # The inbox leaves it out until its replay ends, or until this time, so a stuck replay hides nothing.
    held_until = models.DateTimeField(null=True)

    objects = DeltaQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["playbook", "status", "-rank", "id"]),
            models.Index(fields=["playbook", "-rank", "id"]),
            models.Index(fields=["playbook", "fingerprint"]),
            models.Index(fields=["embedded_with"]),
            GinIndex(
                name="undecided_targets",
                fields=["targets"],
                condition=models.Q(status__in=["pending", "stale"]),
                fastupdate=False,
            ),
        ]
        constraints = [
            models.CheckConstraint(
                name="targets_suit_the_op",
                condition=models.Q(op__in=["add", "field_rule"], targets__len=0)
                | models.Q(op="revise", targets__len=1)
                | models.Q(op="merge", targets__len__gte=2)
                | models.Q(op="remove", targets__len__gte=1),
            )
        ]

    def __str__(self) -> str:
        return f"delta {self.pk}"

    @property
    def in_words(self) -> str:
        """Names it in a refusal. The number is for callers of the API, who know it by that."""
        return f"{self.quoted} (#{self.pk})" if self.title else f"Delta {self.pk}"

    @property
    def last_change(self) -> str:
        """Who changed its wording, for a message. With no editor, only the Curator can have."""
        return f"edited by {self.editor}" if self.editor else "reworded by the Curator"

    @property
    def is_undecided(self) -> bool:
        return self.status in (Status.PENDING, Status.STALE)

    @property
    def has_text(self) -> bool:
        """Whether there is a wording to edit or merge."""
        return self.op not in (Op.REMOVE, Op.FIELD_RULE)


class Support(models.Model):
    """A run behind a delta. `holder` is the delta it counts for: `delta`, or what that was merged into."""

    delta = models.ForeignKey(Delta, models.CASCADE, related_name="own_support")
    holder = models.ForeignKey(Delta, models.CASCADE, related_name="held_support")
    run = models.ForeignKey("Run", models.CASCADE, related_name="supports")
    problem = models.ForeignKey("Problem", models.SET_NULL, null=True, related_name="supports")
    was_read = models.BooleanField(default=False)  # The Curator had the run before it as it wrote.
    lines = ArrayField(models.PositiveIntegerField(), default=list)  # Indexes into the run's messages.
    by_person = models.BooleanField(default=False)  # A new reflection leaves these alone.
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["delta", "run"], name="a_run_supports_once")]

    def __str__(self) -> str:
        return f"run {self.run_id} for delta {self.holder_id}"


class Comment(models.Model):
    delta = models.ForeignKey(Delta, models.CASCADE, related_name="comments")
    author = models.CharField(max_length=200)
    text = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.text
