from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from playbooks.models import Context, Entry, Playbook

PROBABILITY = [MinValueValidator(0), MaxValueValidator(1)]


class GateSettings(models.Model):
    class Scorer(models.TextChoices):
        LOCAL = "local"
        JEV = "jev"

    playbook = models.OneToOneField(Playbook, models.CASCADE, primary_key=True, related_name="+")
    scorer = models.CharField(max_length=8, choices=Scorer, default=Scorer.LOCAL)
    # Without a threshold, the one that training calibrated applies.
    preload_threshold = models.FloatField(null=True, blank=True, validators=PROBABILITY)
    field_threshold = models.FloatField(null=True, blank=True, validators=PROBABILITY)
    shadow = models.BooleanField(default=False)  # The filter reports what it would drop, and drops nothing.

    # The agent's own model, for pricing. Without one, the model that its runs name most often.
    model = models.CharField(max_length=200, blank=True)
    input_price = models.FloatField(  # Dollars per million tokens, in place of the list price.
        null=True, blank=True, validators=[MinValueValidator(0), MaxValueValidator(10_000)]
    )
    prompt_cache = models.BooleanField(default=True)  # Whether the agent's calls use one.

    # Kept by upkeep, and here so that a context needs this one row: see agents.gate.profiles.
    profile = models.JSONField(default=dict, blank=True)

    def __str__(self) -> str:
        return f"gate settings of playbook {self.pk}"


class Training(models.Model):
    """What upkeep last learned for preloading. Each training is a new row, whose id tells processes apart."""

    playbook = models.OneToOneField(Playbook, models.CASCADE, related_name="+")
    embedded_with = models.CharField(max_length=300)
    source = models.CharField(max_length=32)  # A digest of what it learned from, to skip a repeat.
    arrays = models.BinaryField()
    report = models.JSONField(default=dict)  # For the gate page.
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"training {self.pk}"


class Fetch(models.Model):
    """A miss: the agent had to ask for an entry that its context lacked."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="+", db_index=False)
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="+")
    context = models.ForeignKey(Context, models.SET_NULL, null=True, related_name="fetches", db_index=False)
    tokens = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["playbook", "created_at"])]
        constraints = [models.UniqueConstraint(fields=["context", "entry"], name="a_context_misses_once")]

    def __str__(self) -> str:
        return f"fetch of entry {self.entry_id}"
