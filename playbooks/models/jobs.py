from django.db import models
from django.utils import timezone

from playbooks.models.playbooks import Playbook


class Job(models.Model):
    """Work that is owed. These rows are the queue; the broker only wakes workers."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=32)
    key = models.CharField(max_length=100, blank=True)
    args = models.JSONField(default=dict)
    # Nothing sets or reads this column.
    parent = models.ForeignKey("self", models.SET_NULL, null=True, related_name="children")
    status = models.CharField(max_length=8, choices=Status, default=Status.QUEUED)
    attempts = models.PositiveIntegerField(default=0)
    crashes = models.PositiveIntegerField(default=0)  # Times that its worker died while running it.
    run_after = models.DateTimeField(default=timezone.now)
    error = models.TextField(blank=True)
    result = models.JSONField(default=dict)
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["status", "run_after"]),
            models.Index(fields=["playbook", "kind", "key"]),
        ]

    def __str__(self) -> str:
        return f"{self.kind} job {self.pk}"
