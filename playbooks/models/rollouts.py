from django.db import models
from django.dispatch import Signal
from django.utils import timezone

from playbooks.models.playbooks import Playbook

# Sent inside the transaction, with the `promotion` and the release that production had, as `previous`.
production_moved = Signal()


class Promotion(models.Model):
    """Production moved, forward or back."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="promotions")
    release = models.PositiveIntegerField(null=True)  # None: stages were turned off, so it is the newest.
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"promotion of release {self.release}"


class Canary(models.Model):
    """A release that is served to a random share of production's conversations."""

    class Status(models.TextChoices):
        RUNNING = "running"
        HALTED = "halted"  # By itself, because it did harm.
        STOPPED = "stopped"  # By a person.
        PROMOTED = "promoted"

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="canaries")
    release = models.PositiveIntegerField()
    baseline = models.PositiveIntegerField()  # Production's release, which the other conversations get.
    share = models.FloatField()
    status = models.CharField(max_length=8, choices=Status, default=Status.RUNNING)
    # A halted canary stays current until a person moves on, so that its reason stays in view.
    is_current = models.BooleanField(default=True)
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    results = models.JSONField(default=list)  # `playbooks.rollout.comparison.Comparison`, each as a dict.
    reason = models.TextField(blank=True)  # Why it halted. It quotes no run.
    is_halt_told = models.BooleanField(default=True)  # False until the webhook's message is queued.
    check_after = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["playbook"], condition=models.Q(is_current=True), name="one_current_canary"
            )
        ]

    def __str__(self) -> str:
        return f"the canary of release {self.release}"

    @property
    def is_running(self) -> bool:
        return self.status == self.Status.RUNNING
