from typing import Any

from django.db import models
from django.db.models.fields.json import KT
from django.db.models.functions import Abs, Cast
from pgvector.django import VectorField

from playbooks.models.playbooks import Playbook
from playbooks.text import excerpt

COUNTERS = ("served", "cited", "helpful", "harmful")


class Kind(models.TextChoices):
    RULE = "rule"
    CODE = "code"
    TROUBLESHOOTING = "troubleshooting"
    DOCUMENT = "document"


class Wording(models.Model):
    """What a delta proposes and a revision fixes."""

    FIELDS = ("section", "kind", "summary", "content", "pinned", "rule")
    VECTORS = ("embedding", "summary_embedding", "embedded_with")

    section = models.CharField(max_length=200, blank=True)
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.RULE)
    summary = models.TextField(blank=True)
    content = models.TextField(blank=True)
    pinned = models.BooleanField(default=False)
    rule = models.JSONField(null=True, blank=True)  # A field rule's tool, paths and action.
    digest = models.CharField(max_length=32)  # Of the content.
    opening = models.JSONField(default=dict)  # Counters that came with an import.

    embedding = VectorField(null=True)
    summary_embedding = VectorField(null=True)
    embedded_with = models.CharField(max_length=300, blank=True)

    class Meta:
        abstract = True

    @property
    def title(self) -> str:
        return excerpt(self.summary or self.content, 140)

    @property
    def quoted(self) -> str:
        """How a sentence names it."""
        return f"“{excerpt(self.title, 60)}”"

    def wording(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.FIELDS}

    def vectors(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.VECTORS}


_estimate, _low, _high = (
    Cast(KT(f"effect__{name}"), models.FloatField()) for name in ("estimate", "low", "high")
)
_MEASURED = models.Q(effect_verdict__in=("helps", "hurts", "unclear"), effect__has_key="low")
_CLEAREST = (
    models.Case(models.When(effect_verdict="unclear", then=1), default=0),
    (Abs(_estimate) / (_high - _low + 0.001)).desc(),
    models.F("id"),
)


class EntryQuerySet(models.QuerySet["Entry"]):
    def live(self) -> "EntryQuerySet":
        return self.filter(revision__isnull=False, is_field_rule=False)

    def measured(self) -> "EntryQuerySet":
        """Verdicts first, then the clearest: the estimate against the width of its interval."""
        return self.live().filter(_MEASURED).order_by(*_CLEAREST)

    def worded(self) -> "EntryQuerySet":
        """Fetches each entry's live revision too, without its vectors."""
        return self.select_related("revision").defer("revision__embedding", "revision__summary_embedding")


class Entry(models.Model):
    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="entries")
    key = models.CharField(max_length=120)
    # Field rules are entries that no agent is served, so review, undo and rollback cover them too.
    is_field_rule = models.BooleanField(default=False)
    revision = models.OneToOneField("Revision", models.SET_NULL, null=True, related_name="live_entry")
    merged_into = models.ForeignKey("self", models.SET_NULL, null=True, related_name="absorbed")
    source = models.CharField(max_length=300, blank=True)  # The file it was imported from.

    # playbooks.review.counters sums these from `opening`, evidence rows and the entries merged in.
    opening = models.JSONField(default=dict)
    served = models.BigIntegerField(default=0)
    cited = models.BigIntegerField(default=0)
    helpful = models.BigIntegerField(default=0)
    harmful = models.BigIntegerField(default=0)

    # Measured for the live wording; cleared when that changes.
    effect = models.JSONField(default=dict)
    effect_verdict = models.CharField(max_length=12, default="unmeasured")
    created_at = models.DateTimeField(auto_now_add=True)

    objects = EntryQuerySet.as_manager()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["playbook", "key"], name="one_entry_per_key")]
        indexes = [
            models.Index(models.F("playbook"), *_CLEAREST, condition=_MEASURED, name="clearest_effects")
        ]

    def __str__(self) -> str:
        return self.key

    @property
    def current(self) -> "Revision":
        """The live revision, for callers that selected live entries."""
        assert self.revision is not None
        return self.revision


class Revision(Wording):
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="revisions")
    delta = models.ForeignKey("Delta", models.SET_NULL, null=True, related_name="revisions")
    tokens = models.PositiveIntegerField()
    # The entry's effect and verdict when this wording last left the playbook, for the day that it returns.
    last_effect = models.JSONField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["digest"]), models.Index(fields=["embedded_with"])]

    def __str__(self) -> str:
        return self.title
