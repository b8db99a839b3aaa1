from django.db import models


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
