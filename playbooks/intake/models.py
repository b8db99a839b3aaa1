from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from playbooks.actors import Actor
from playbooks.models import Playbook


class Upload(models.Model):
    """Files from a browser. They wait here because the worker may be on another machine."""

    class Kind(models.TextChoices):
        PLAYBOOK = "playbook"
        TRACES = "traces"

    class Status(models.TextChoices):
        WAITING = "waiting"
        READING = "reading"
        DONE = "done"
        FAILED = "failed"

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="uploads")
    kind = models.CharField(max_length=8, choices=Kind)
    status = models.CharField(max_length=8, choices=Status, default=Status.WAITING)
    author = models.CharField(max_length=200)
    role = models.CharField(max_length=12)
    names = ArrayField(models.CharField(max_length=300))
    size = models.BigIntegerField()
    bytes_read = models.BigIntegerField(default=0)
    reports = models.JSONField(default=list)  # One for each file begun: see uploads.report_of.
    runs = ArrayField(models.BigIntegerField(), default=list)  # The runs that the files hold or judge.
    choice = models.CharField(max_length=8, blank=True)  # Which of them to reflect on, once decided.
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.names[0] + (f" and {len(self.names) - 1:,} more" if len(self.names) > 1 else "")

    @property
    def actor(self) -> Actor:
        return Actor(self.author, self.role)

    @property
    def is_over(self) -> bool:
        return self.status in (self.Status.DONE, self.Status.FAILED)


class Piece(models.Model):
    """A stretch of an uploaded file, not yet redacted. In pieces, so that no process holds a file whole."""

    upload = models.ForeignKey(Upload, models.CASCADE, related_name="pieces")
    file = models.PositiveIntegerField()  # An index into the upload's names.
    data = models.BinaryField()

    def __str__(self) -> str:
        return f"piece of upload {self.upload_id}"


class OpenTrace(models.Model):
    """An OpenTelemetry trace that is still arriving, or did so lately."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="open_traces")
    trace_id = models.CharField(max_length=32)
    author = models.CharField(max_length=200)
    role = models.CharField(max_length=12)
    is_closed = models.BooleanField(default=False)  # Its parts were deleted, so it cannot be rebuilt.
    size = models.BigIntegerField(default=0)  # Of its parts, as JSON.
    due_at = models.DateTimeField(null=True)  # When to make its run. None while nothing new has come.
    run = models.ForeignKey("playbooks.Run", models.CASCADE, null=True, related_name="+")
    problem = models.TextField(blank=True)  # Why it made no run, or what its run lacks.
    seen_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["playbook", "trace_id"], name="one_row_per_trace")]
        indexes = [
            models.Index(
                fields=["due_at"], condition=models.Q(due_at__isnull=False), name="traces_to_assemble"
            ),
            models.Index(fields=["playbook", "seen_at"]),
        ]

    def __str__(self) -> str:
        return self.trace_id


class TracePart(models.Model):
    """A span or a log event, redacted."""

    trace = models.ForeignKey(OpenTrace, models.CASCADE, related_name="parts", db_index=False)
    key = models.CharField(max_length=40)  # A span's id, or `log-` and a digest: exporters send again.
    is_event = models.BooleanField(default=False)
    parent = models.CharField(max_length=16, blank=True)
    # JSON kept as text: jsonb would reorder the keys of tool arguments and results. See parts.py.
    body = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["trace", "key"], name="a_part_counts_once")]

    def __str__(self) -> str:
        return self.key
