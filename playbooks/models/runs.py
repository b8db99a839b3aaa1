import uuid
from collections.abc import Iterable
from typing import Any

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex, OpClass
from django.db import models
from django.db.models.functions import Upper
from django.utils import timezone

from playbooks.models.entries import Entry, Revision
from playbooks.models.playbooks import Playbook
from playbooks.models.rollouts import Canary

VERIFIED = ("label", "check", "human")


class Verdict(models.TextChoices):
    HELPFUL = "helpful"
    HARMFUL = "harmful"
    NEUTRAL = "neutral"


class Stage(models.TextChoices):
    PRODUCTION = "production"
    STAGING = "staging"
    NAMED = "named"  # The caller asked for a release by its number.


def array_literal(ids: Iterable[int]) -> str:
    """Many ids as one parameter. Django and psycopg would prepare each by itself, which is slower."""
    return "{" + ",".join(str(int(pk)) for pk in ids) + "}"


class IdArray(ArrayField):
    def get_db_prep_value(self, value: Any, connection: Any, prepared: bool = False) -> Any:
        return array_literal(value) if isinstance(value, list) else value


class Context(models.Model):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="contexts")
    release = models.PositiveIntegerField()
    stage = models.CharField(max_length=10, choices=Stage, blank=True, default="", db_default="")
    # The canary that was running, and the chance of getting its release. `release` says how the draw fell.
    canary = models.ForeignKey(Canary, models.SET_NULL, null=True, related_name="contexts", db_index=False)
    canary_share = models.FloatField(null=True)
    task = models.TextField(blank=True)
    conversation = models.CharField(max_length=200, blank=True)
    shared_draw = models.UUIDField(null=True)  # The same for all the contexts of one conversation.
    served = IdArray(models.BigIntegerField(), default=list)  # Revisions.
    withheld = ArrayField(models.BigIntegerField(), default=list)
    withhold_rate = models.FloatField(default=0)
    tokens = models.PositiveIntegerField(default=0)
    mode = models.CharField(max_length=12, blank=True)
    detail = models.JSONField(default=dict)  # The selector's account of its choice.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        indexes = [
            models.Index(fields=["playbook", "created_at"]),
            models.Index(
                fields=["playbook", "created_at"],
                condition=models.Q(detail__has_key="fault"),
                name="gate_faults",
            ),
            models.Index(
                fields=["playbook", "conversation"],
                condition=~models.Q(conversation=""),
                name="contexts_by_conversation",
            ),
        ]

    def __str__(self) -> str:
        return str(self.id)

    @property
    def draw(self) -> uuid.UUID:
        """Contexts with the same draw withhold the same entries."""
        return self.shared_draw or self.id


class Run(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        REFLECTING = "reflecting"
        REFLECTED = "reflected"
        SKIPPED = "skipped"
        FAILED = "failed"

    USAGE = ("input_tokens", "output_tokens", "cost", "seconds")

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="runs")
    public_id = models.CharField(max_length=200)  # The caller's, and the one in answers and URLs.
    conversation = models.CharField(max_length=200, blank=True)  # The id that its turns share.
    part = models.PositiveIntegerField(default=1)  # A conversation too long for one run goes on in the next.
    context = models.ForeignKey(Context, models.SET_NULL, null=True, related_name="runs")  # Its first.
    draw = models.UUIDField(null=True)  # Its context's, kept after that expires.
    release = models.PositiveIntegerField(null=True)  # The one it was served, if known.
    # These three are its context's too.
    stage = models.CharField(max_length=10, choices=Stage, blank=True, default="", db_default="")
    canary = models.ForeignKey(Canary, models.SET_NULL, null=True, related_name="runs")
    canary_share = models.FloatField(null=True)
    task = models.TextField(blank=True)
    title = models.CharField(max_length=200, blank=True)  # What the user wanted, in one line.
    tags = ArrayField(models.CharField(max_length=120), default=list)
    model = models.CharField(max_length=200, blank=True)  # The agent's.
    agent_version = models.CharField(max_length=200, blank=True)
    user = models.CharField(max_length=200, blank=True)  # The caller's id for whomever the agent served.
    cited = ArrayField(models.TextField(), null=True)  # None is unknown; [] is "none applied".
    message_count = models.PositiveIntegerField(default=0)

    # What the agent spent, as `playbooks.traces.trace.Usage` has it. None is unknown.
    input_tokens = models.PositiveBigIntegerField(null=True)
    output_tokens = models.PositiveBigIntegerField(null=True)
    cost = models.FloatField(null=True)
    seconds = models.FloatField(null=True)

    success = models.BooleanField(null=True)
    source = models.CharField(max_length=8, blank=True)
    score = models.FloatField(null=True)
    # Set if the outcome came as a score alone. The playbook's `success_score` then decides `success`.
    # While it has none, `success` and `source` stay empty, so the run counts as having no outcome.
    score_source = models.CharField(max_length=8, blank=True)
    feedback = models.TextField(blank=True)
    expected = models.TextField(blank=True)  # The right answer, if the caller knows it.

    # See `playbooks.problems.signals`. None until the run's messages have been read for them.
    signals = ArrayField(models.CharField(max_length=20), null=True)
    chosen_at = models.DateTimeField(null=True)  # When it took a place in the allowance of reflections.
    is_sampled = models.BooleanField(default=False)  # It was to be reflected on however it went.

    status = models.CharField(max_length=12, choices=Status)
    error = models.TextField(blank=True)  # Why it failed, is waiting or was skipped.
    # Raised by each request for a new reflection. Work begun for an older version is discarded.
    version = models.PositiveIntegerField(default=1)
    started_at = models.DateTimeField(default=timezone.now)  # When it happened. Lists and charts go by this.
    created_at = models.DateTimeField(default=timezone.now)  # When it arrived. Retention goes by this.
    erased_at = models.DateTimeField(null=True)  # Its text is gone. The row stays, so its id is taken.

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["playbook", "public_id"], name="one_run_per_id"),
            models.UniqueConstraint(
                fields=["playbook", "conversation", "part"],
                condition=~models.Q(conversation=""),
                name="one_run_per_part",
            ),
            models.CheckConstraint(
                name="an_outcome_has_a_source",
                condition=models.Q(success=None, source="")
                | models.Q(success__isnull=False, source__in=[*VERIFIED, "model"]),
            ),
        ]
        indexes = [
            models.Index(fields=["playbook", "-id"]),
            models.Index(fields=["playbook", "status"]),
            models.Index(name="erased_runs", fields=["id"], condition=models.Q(erased_at__isnull=False)),
            models.Index(fields=["playbook", "created_at"]),
            models.Index(fields=["playbook", "-started_at", "-id"], name="runs_by_time"),
            models.Index(fields=["playbook", "source"]),
            models.Index(fields=["playbook", "release"], name="runs_by_release"),
            models.Index(
                name="chosen_runs", fields=["playbook", "chosen_at"], condition=~models.Q(chosen_at=None)
            ),
            GinIndex(fields=["tags"], name="runs_by_tag"),
            GinIndex(OpClass(Upper("task"), "gin_trgm_ops"), name="runs_by_task_text"),
        ]

    def __str__(self) -> str:
        return self.public_id

    @property
    def outcome_source(self) -> str:
        """Who gave the outcome, even if it is a score that decides nothing yet."""
        return self.source or self.score_source

    @property
    def is_verified(self) -> bool:
        return self.source in VERIFIED


class Transcript(models.Model):
    """Apart from its run, so that lists stay light and retention can delete it alone."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="transcript")
    messages = models.JSONField()  # playbooks.traces.messages.Message
    tools = models.JSONField(default=list)
    search = models.TextField(blank=True)

    class Meta:
        indexes = [GinIndex(fields=["search"], opclasses=["gin_trgm_ops"], name="transcripts_by_text")]

    def __str__(self) -> str:
        return f"transcript of run {self.run_id}"


class Turn(models.Model):
    """One report that went into a conversation's run. It holds no text."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="turns")
    public_id = models.CharField(max_length=200)  # The caller's. It finds the run too.
    aliases = ArrayField(models.CharField(max_length=200), default=list)  # Its conversation's other ids.
    context = models.ForeignKey(Context, models.SET_NULL, null=True, related_name="turns")
    ranges = models.JSONField(default=list)  # `lines`, as [start, stop] pairs: most turns repeat hundreds.
    usage = models.JSONField(default=dict)  # Its share of the run's, by the names in `Run.USAGE`.
    has_outcome = models.BooleanField(default=False)
    started_at = models.DateTimeField(null=True)  # If the caller said.
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["public_id", "run"], name="one_turn_per_id")]
        indexes = [GinIndex(fields=["aliases"], name="turns_by_alias")]

    def __str__(self) -> str:
        return self.public_id

    @property
    def lines(self) -> list[int]:
        """The index of each of its messages in the run's transcript."""
        return [line for start, stop in self.ranges for line in range(start, stop)]

    @lines.setter
    def lines(self, lines: list[int]) -> None:
        self.ranges = []
        for line in lines:
            if self.ranges and self.ranges[-1][1] == line:
                self.ranges[-1][1] += 1
            else:
                self.ranges.append([line, line + 1])


class Reflection(models.Model):
    """The newest reflection on a run."""

    run = models.OneToOneField(Run, models.CASCADE, related_name="reflection")
    version = models.PositiveIntegerField()  # The run's, when it was read.
    diagnosis = models.TextField()
    lessons = models.JSONField(default=list)  # [{"when", "do", "why", "lines": [message indexes]}]
    model = models.CharField(max_length=200, blank=True)
    condensed = models.BooleanField(default=False)
    # The deltas that the last reflection supported. Those left with no run go once this one is curated.
    withdrawn = ArrayField(models.BigIntegerField(), default=list)
    created_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return self.diagnosis


class Evidence(models.Model):
    """What one run says about one entry."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="evidence", db_index=False)
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="evidence", db_index=False)
    revision = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    served = models.BooleanField(default=False)
    withheld = models.BooleanField(default=False)
    withhold_rate = models.FloatField(default=0)  # The chance it had of being withheld.
    cited = models.BooleanField(default=False)
    verdict = models.CharField(max_length=8, choices=Verdict, blank=True)  # The one that counts.
    reason = models.TextField(blank=True)  # The Reflector's.
    model_verdict = models.CharField(max_length=8, choices=Verdict, blank=True)
    overruled_by = models.CharField(max_length=200, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "entry"], name="a_run_counts_once")]
        indexes = [
            models.Index(fields=["entry", "-run"], include=["served", "cited"], name="evidence_by_entry"),
            models.Index(
                fields=["entry", "verdict", "-run"], condition=~models.Q(verdict=""), name="judged_evidence"
            ),
        ]

    def __str__(self) -> str:
        return f"entry {self.entry_id} in run {self.run_id}"

    @property
    def persons_verdict(self) -> str:
        return self.verdict if self.overruled_by else ""
