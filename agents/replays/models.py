from django.db import models

from playbooks.models import Delta, Playbook, Problem, Run, Transcript


class Moment(models.Model):
    """A place in a recorded run at which the agent took a step.

    It belongs to the transcript, so erasing the run or letting it expire deletes every replay of it too.
    """

    transcript = models.ForeignKey(Transcript, models.CASCADE, related_name="moments", db_index=False)
    index = models.PositiveIntegerField()  # Of the step's first message.
    digest = models.CharField(max_length=32)  # Of the step. A late turn can move a conversation's messages.
    mistake = models.TextField(blank=True)  # Empty if the run went well.
    problem = models.ForeignKey(Problem, models.SET_NULL, null=True, related_name="+")
    is_saved = models.BooleanField(default=False)  # It is in the regression set.

    class Meta:
        indexes = [models.Index(fields=["transcript", "index"])]

    def __str__(self) -> str:
        return f"message {self.index} of run {self.transcript_id}"


class Replay(models.Model):
    """Some deltas, or a whole release, tried on recorded moments."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        CAPPED = "capped", "Stopped at its cap"
        CANCELLED = "cancelled"
        FAILED = "failed"

    ACTIVE = (Status.QUEUED, Status.RUNNING)

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="replays")
    base = models.PositiveIntegerField()  # The release on the side without the change.
    release = models.PositiveIntegerField(null=True)  # The release on the other side, if it tries no deltas.
    deltas = models.ManyToManyField(Delta, related_name="replays")
    versions = models.JSONField(default=dict)  # For each delta's id, the version that was tried.
    samples = models.PositiveSmallIntegerField()  # How often each side is asked at each moment.
    cap = models.FloatField()  # Dollars.
    estimate = models.FloatField(null=True)  # Dollars. None if a model has no known price.
    is_sample = models.BooleanField(default=False)  # Its steps came with the sample. No model was asked.

    status = models.CharField(max_length=10, choices=Status, default=Status.QUEUED)
    error = models.TextField(blank=True)  # Why it ended early, or is waiting.
    author = models.CharField(max_length=200)
    created_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return f"replay {self.pk}"

    @property
    def label(self) -> str:
        """Its model calls carry this."""
        return f"replay:{self.pk}"

    @property
    def is_active(self) -> bool:
        return self.status in self.ACTIVE


class Comparison(models.Model):
    """One moment in one replay."""

    class Result(models.TextChoices):
        FIXED = "fixed"
        NOT_FIXED = "not_fixed", "Not fixed"
        NOT_REPRODUCED = "not_reproduced", "Not reproduced"
        BROKEN = "broken"
        UNCHANGED = "unchanged"
        FAILED = "failed", "Could not be replayed"

    class Agent(models.TextChoices):
        OWN = "own", "the run's own model"
        ENDPOINT = "endpoint", "your agent's endpoint"
        SUBSTITUTE = "substitute", "a substitute"

    replay = models.ForeignKey(Replay, models.CASCADE, related_name="comparisons")
    moment = models.ForeignKey(Moment, models.CASCADE, related_name="comparisons")
    was_read = models.BooleanField(default=False)  # The Curator had this run before it as it wrote.
    agent = models.CharField(max_length=10, choices=Agent, blank=True)  # Who took the steps.
    model = models.TextField(blank=True)
    judge = models.TextField(blank=True)
    inferred_tools = models.JSONField(default=list)  # The names of those whose definitions were missing.
    result = models.CharField(max_length=14, choices=Result, blank=True)  # Empty until it has ended.
    error = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.moment} in replay {self.replay_id}"

    @property
    def run(self) -> Run:
        return self.moment.transcript.run


class Step(models.Model):
    """What the agent would have done next. Its tool calls are never carried out."""

    class Verdict(models.TextChoices):
        SOUND = "sound"
        SAME_MISTAKE = "same_mistake", "Same mistake"
        OTHER_MISTAKE = "other_mistake", "A mistake"

    comparison = models.ForeignKey(Comparison, models.CASCADE, related_name="steps", db_index=False)
    has_change = models.BooleanField()
    number = models.PositiveSmallIntegerField()
    message = models.JSONField()  # playbooks.traces.messages.Message
    verdict = models.CharField(max_length=14, choices=Verdict, blank=True)
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["comparison", "has_change", "number"], name="a_step_is_asked_once"
            )
        ]

    def __str__(self) -> str:
        return f"step {self.number} of comparison {self.comparison_id}"
