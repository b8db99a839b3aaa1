from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from playbooks.models import Playbook


class Filtering(models.Model):
    """One call of the filter. It holds sizes and paths but no values, so it can outlive its payload."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="+", db_index=False)
    ref = models.CharField(max_length=16, unique=True)
    tool = models.CharField(max_length=200)
    omitted = ArrayField(models.TextField(), default=list)

    tokens_in = models.PositiveIntegerField()  # As received.
    lossless_tokens = models.IntegerField()  # Saved by the compact form.
    dropped_tokens = models.IntegerField()  # Saved by dropping fields, net of the note.
    shadow_tokens = models.IntegerField(default=0)  # What dropping would have saved.
    scorer_cost = models.FloatField(default=0)
    faulted = models.BooleanField(default=False)

    missed = models.BooleanField(default=False)  # The agent fetched the whole after fields were omitted.
    wanted = ArrayField(models.TextField(), default=list)  # The omitted paths that it said it was after.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [models.Index(fields=["playbook", "created_at"])]

    def __str__(self) -> str:
        return self.ref


class Payload(models.Model):
    """A tool's output, whole and unredacted, kept briefly so that the agent can fetch it back."""

    filtering = models.OneToOneField(Filtering, models.CASCADE, primary_key=True, related_name="payload")
    # ASCII JSON as text: jsonb would refuse NULs and reorder keys.
    body = models.TextField()
    expires_at = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"payload of filtering {self.pk}"


class FieldTraining(models.Model):
    """What upkeep last learned about fields. Each training is a new row, whose id tells processes apart."""

    playbook = models.OneToOneField(Playbook, models.CASCADE, related_name="+")
    source = models.CharField(max_length=32)  # A digest of what it learned from, to skip a repeat.
    learned = models.JSONField()  # agents.gate.fields.knowledge.Knowledge
    report = models.JSONField(default=dict)

    def __str__(self) -> str:
        return f"field training {self.pk}"
