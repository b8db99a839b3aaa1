from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models.functions import Coalesce
from pgvector.django import VectorField

from playbooks.models import Batch, Delta, Job, Playbook, Run


class Split(models.TextChoices):
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


class Mode(models.TextChoices):
    OFFLINE = "offline"
    ONLINE = "online"
    EVAL = "eval"
    TRIAL = "trial"


class TaskSet(models.Model):
    # Without one, every playbook may use the set.
    playbook = models.ForeignKey(Playbook, models.CASCADE, null=True, related_name="task_sets")
    name = models.CharField(max_length=100)
    grader = models.CharField(max_length=40, default="exact")
    instructions = models.TextField(blank=True)  # For the agent, with every task.
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["playbook", "name"], name="one_task_set_per_name"),
            models.UniqueConstraint(
                fields=["name"], condition=models.Q(playbook=None), name="one_shared_task_set_per_name"
            ),
        ]

    def __str__(self) -> str:
        return self.name


class TaskQuerySet(models.QuerySet["Task"]):
    def current(self) -> "TaskQuerySet":
        return self.filter(is_retired=False)

    def in_order(self) -> "TaskQuerySet":
        """As they were added. A corrected task keeps its place."""
        return self.order_by(Coalesce("first_version", "pk", output_field=models.BigIntegerField()))


class Task(models.Model):
    """One version of a task. Experiments name the versions that they asked, so a correction is a new row."""

    task_set = models.ForeignKey(TaskSet, models.CASCADE, related_name="tasks")
    split = models.CharField(max_length=5, choices=Split)
    input = models.TextField()
    target = models.TextField(blank=True)
    feedback = models.TextField(blank=True)  # Why the target is right. It goes wherever the target may.
    tools = models.JSONField(default=list)  # [{"name", "description", "parameters"}]
    tool_results = models.JSONField(default=list)  # [{"name", "arguments"?, "result"}]
    digest = models.CharField(max_length=32, db_index=True)  # Of the input.
    # The run that it was made from. Erasing the run erases this copy of its text.
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="+")
    embedding = VectorField(null=True)
    embedded_with = models.CharField(max_length=300, blank=True)
    first_version = models.BigIntegerField(
        null=True
    )  # The id of the task's first row, if this is a later one.
    is_retired = models.BooleanField(default=False)  # It was corrected or removed.

    objects = TaskQuerySet.as_manager()

    def __str__(self) -> str:
        return f"task {self.number}"

    @property
    def number(self) -> int:
        """The id that all its versions share."""
        return self.first_version or self.pk


class Endpoint(models.Model):
    """The team's own agent, which experiments may ask in place of the Generator."""

    playbook = models.OneToOneField(Playbook, models.CASCADE, related_name="endpoint")
    url = models.TextField()
    token = models.TextField(blank=True)
    # It knows the request for one step, in which it runs no tool. An older endpoint would do the whole task.
    takes_replays = models.BooleanField(default=False)
    updated_at = models.DateTimeField(auto_now=True)

    def __str__(self) -> str:
        return f"the agent of {self.playbook}"


class Experiment(models.Model):
    class Status(models.TextChoices):
        QUEUED = "queued"
        RUNNING = "running"
        DONE = "done"
        FAILED = "failed"
        CANCELLED = "cancelled"
        CAPPED = "capped", "Stopped at its cap"

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="experiments")
    task_set = models.ForeignKey(TaskSet, models.CASCADE, null=True, related_name="experiments")
    mode = models.CharField(max_length=7, choices=Mode)
    options = models.JSONField()  # agents.experiments.options.Options, with every default filled in.
    # Fixed at the start, so that a resumed experiment is the same experiment.
    task_ids = models.JSONField()  # By split. A trial's are "test" and, of those, "unrelated".
    role_models = models.JSONField(default=dict)
    estimate = models.JSONField(default=dict)
    deltas = models.ManyToManyField(Delta, related_name="trials")
    versions = models.JSONField(default=dict)  # Of a trial's deltas, by id.

    author = models.CharField(max_length=200)
    status = models.CharField(max_length=9, choices=Status, default=Status.QUEUED)
    error = models.TextField(blank=True)
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")
    batch = models.ForeignKey(Batch, models.SET_NULL, null=True, related_name="+")  # Sent to review.
    created_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{'trial' if self.mode == Mode.TRIAL else 'experiment'} {self.pk}"

    @property
    def label(self) -> str:
        """Of its model calls."""
        return f"experiment:{self.pk}"

    @property
    def is_active(self) -> bool:
        return self.status in (self.Status.QUEUED, self.Status.RUNNING)

    @property
    def learns(self) -> bool:
        return self.mode in (Mode.OFFLINE, Mode.ONLINE)


class Arm(models.Model):
    """One way of giving the agent a playbook. Every arm answers the same test tasks."""

    class Kind(models.TextChoices):
        BASELINE = "baseline"
        RESULT = "result"
        NONE = "none", "No playbook"
        EXAMPLES = "examples", "Raw examples"
        NO_REFLECTOR = "no_reflector", "No Reflector"
        PROBLEMS = "problems", "By problems"
        REWRITE = "rewrite", "Whole-playbook rewrite"

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="arms")
    kind = models.CharField(max_length=12, choices=Kind)
    title = models.CharField(max_length=100)
    copy = models.OneToOneField(Playbook, models.SET_NULL, null=True, related_name="+")
    kept_step = models.PositiveIntegerField(null=True)  # Set when offline learning ends.
    entries = models.PositiveIntegerField(default=0)
    tokens = models.PositiveIntegerField(default=0)

    class Meta:
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["experiment", "kind"], name="one_arm_per_kind")]

    def __str__(self) -> str:
        return self.title


class Attempt(models.Model):
    """One graded answer. These rows are an experiment's progress: resuming skips those that exist."""

    arm = models.ForeignKey(Arm, models.CASCADE, related_name="attempts")
    task = models.ForeignKey(Task, models.CASCADE, related_name="attempts")
    phase = models.CharField(max_length=5, choices=Split)
    # While learning, the task's place in the order, from 1. On val, how many had been learned from.
    step = models.PositiveIntegerField(default=0)
    round = models.PositiveSmallIntegerField(default=0)  # Above 0 for a retry.
    release = models.PositiveIntegerField()  # The private copy's.
    served = ArrayField(models.TextField(), default=list)
    context_tokens = models.PositiveIntegerField(default=0)
    context_id = models.CharField(max_length=36, blank=True)

    answer = models.TextField(blank=True)
    reasoning = models.TextField(blank=True)
    cited = ArrayField(models.TextField(), null=True)
    messages = models.JSONField(default=list)
    error = models.TextField(blank=True)  # Why there is no answer. It then counts as wrong.
    success = models.BooleanField(default=False)
    score = models.FloatField(default=0)
    source = models.CharField(max_length=8, blank=True)
    feedback = models.TextField(blank=True)

    # What the answer cost when it was first given, which for a reused one was in another attempt.
    input_tokens = models.PositiveIntegerField(default=0)
    output_tokens = models.PositiveIntegerField(default=0)
    cost = models.DecimalField(max_digits=14, decimal_places=8, null=True)
    fingerprint = models.CharField(max_length=32, blank=True)  # Equal where the question was the same.
    reused = models.BooleanField(default=False)

    learned = models.BooleanField(default=False)
    learning_error = models.TextField(blank=True)
    entries_after = models.PositiveIntegerField(null=True)
    tokens_after = models.PositiveIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["arm", "phase", "step", "task", "round"], name="one_attempt_per_place"
            )
        ]

    def __str__(self) -> str:
        return f"attempt {self.pk}"

    @property
    def run_id(self) -> str:
        """Its run in the private copy, if it was learned from."""
        return f"attempt-{self.pk}"


class Check(models.Model):
    """A task that had succeeded, answered again with a delta that an arm has just learned."""

    class Result(models.TextChoices):
        STILL_RIGHT = "still_right"
        BROKEN = "broken"
        WRONG_ANYWAY = "wrong_anyway"  # It now fails without the delta too.

    arm = models.ForeignKey(Arm, models.CASCADE, related_name="checks")
    delta = models.ForeignKey(Delta, models.CASCADE, related_name="+")
    task = models.ForeignKey(Task, models.CASCADE, related_name="+")
    result = models.CharField(max_length=12, choices=Result, default=Result.STILL_RIGHT)
    answer = models.TextField(blank=True)
    answer_without = models.TextField(blank=True)  # Asked for only if the answer is wrong.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["delta", "task"], name="one_check_per_task")]

    def __str__(self) -> str:
        return f"check {self.pk}"
