import uuid
from decimal import Decimal

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone


class ModelCall(models.Model):
    """One request to a language model, successful or not. It outlives its run and its playbook."""

    playbook = models.ForeignKey("playbooks.Playbook", models.SET_NULL, null=True, related_name="model_calls")
    run = models.ForeignKey("playbooks.Run", models.SET_NULL, null=True, related_name="model_calls")
    role = models.CharField(max_length=40)
    model = models.TextField()
    # The whole prompt: the two cache counts are parts of it.
    input_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    cache_read_tokens = models.PositiveIntegerField(default=0)
    cache_write_tokens = models.PositiveIntegerField(default=0)
    # US dollars; null when the model has no known price.
    cost = models.DecimalField(max_digits=14, decimal_places=8, null=True)
    # Null while the call is in flight, and for ever if its process died.
    seconds = models.FloatField(null=True)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True, db_index=True)

    # These serve `agents.llm.scope`.
    label = models.CharField(max_length=100, blank=True)
    step = models.CharField(max_length=200, blank=True)
    reserved = models.DecimalField(max_digits=14, decimal_places=8, null=True)
    fingerprint = models.CharField(max_length=64, blank=True)
    # JSON kept as text: jsonb would reorder keys, and a replayed history must match to the byte.
    reply = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["playbook", "created_at"]),
            models.Index(fields=["label", "fingerprint"]),
        ]

    def __str__(self) -> str:
        return f"{self.role} call to {self.model}"


class Refusal(models.Model):
    """A request that a model refused, kept so that it is not sent again."""

    request = models.CharField(max_length=32, unique=True)  # A digest of the model's name and the request.

    def __str__(self) -> str:
        return self.request


class ModelTuning(models.Model):
    """What an admin has said of one model, for every playbook. What is left out keeps its default."""

    model = models.TextField(unique=True)
    properties = models.JSONField(default=dict)

    def __str__(self) -> str:
        return self.model


class ModelPause(models.Model):
    """A model that turns requests away. The row lasts until a call to it succeeds."""

    model = models.TextField(unique=True)
    cause = models.TextField()
    cure = models.TextField(blank=True)
    refusals = models.PositiveIntegerField(default=0)
    since = models.DateTimeField(default=timezone.now)
    until = models.DateTimeField()  # No call is made before this.

    def __str__(self) -> str:
        return " ".join(
            filter(None, [self.cause, self.cure, "Work that needs it waits, and resumes by itself."])
        )


class ModelPrice(models.Model):
    """Dollars per million tokens, as an admin gave them for a model that had no known price."""

    model = models.TextField(unique=True)
    input = models.FloatField()
    output = models.FloatField()

    def __str__(self) -> str:
        return f"price of {self.model}"


class WorkerReport(models.Model):
    """A running worker's model settings, with no secret among them, for commands that run elsewhere."""

    name = models.TextField(unique=True)
    settings = models.JSONField()
    seen_at = models.DateTimeField()

    def __str__(self) -> str:
        return self.name


class ModelBatch(models.Model):
    """A batch of the screen's requests. The row is written before it is sent, and holds no text."""

    playbook = models.ForeignKey("playbooks.Playbook", models.CASCADE, related_name="model_batches")
    model = models.TextField()
    token = models.UUIDField(default=uuid.uuid4)  # It starts the name of each request.
    remote_id = models.CharField(max_length=200, blank=True)  # Empty while it is not known to have arrived.
    size = models.PositiveIntegerField(default=0)
    asked = ArrayField(models.BigIntegerField(), default=list)  # The problems that its prompt lists.
    # Its estimated cost, which counts against the daily caps until its real cost is recorded.
    reserved = models.DecimalField(max_digits=14, decimal_places=8, default=Decimal(0))
    sent_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"batch {self.pk}"


class BatchedRun(models.Model):
    """A run that is in a batch, or waits for one."""

    run = models.ForeignKey("playbooks.Run", models.CASCADE, related_name="+", db_index=False)
    version = models.PositiveIntegerField()  # The run's.
    args = models.JSONField()  # Those of its triage job.
    batch = models.ForeignKey(ModelBatch, models.CASCADE, null=True, related_name="items")
    is_settled = models.BooleanField(default=False)  # It was answered, or handed to an ordinary call.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "version"], name="a_run_is_batched_once")]

    def __str__(self) -> str:
        return f"run {self.run_id} for a batch"

    def name_in(self, batch: ModelBatch) -> str:
        return f"{batch.token.hex}-{self.pk}"


class Judgement(models.Model):
    """How one model said two texts relate, kept so that a pair is paid for once."""

    playbook = models.ForeignKey("playbooks.Playbook", models.CASCADE, related_name="judgements")
    pair = models.CharField(max_length=32)  # A digest of the model's name and both texts.
    verdict = models.CharField(max_length=12)
    reason = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["playbook", "pair"], name="a_pair_is_judged_once")]

    def __str__(self) -> str:
        return self.verdict


class Checkpoint(models.Model):
    """What a piece of upkeep last worked from. While that is unchanged, the work is skipped."""

    playbook = models.ForeignKey("playbooks.Playbook", models.CASCADE, related_name="checkpoints")
    name = models.CharField(max_length=40)
    stamp = models.CharField(max_length=32)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["playbook", "name"], name="one_checkpoint_per_name")]

    def __str__(self) -> str:
        return self.name
