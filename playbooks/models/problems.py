from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.utils import timezone

from playbooks.models.entries import Entry
from playbooks.models.playbooks import Playbook
from playbooks.models.rollouts import Canary
from playbooks.models.runs import Reflection, Run


class Cause(models.TextChoices):
    """Where a fault lies."""

    AGENT = "agent", "The agent"
    TOOL = "tool", "A tool"
    POLICY = "policy", "A gap or conflict in the policy"
    USER = "user", "The user"
    GRADER = "grader", "A wrong label"
    UNKNOWN = "unknown", "Not known"


class Problem(models.Model):
    """One cause that runs have in common. `playbooks.problems.listing` works out its status."""

    class Status(models.TextChoices):
        OPEN = "open"
        FIXING = "fixing"
        FIXED = "fixed"
        RETURNED = "returned"
        IGNORED = "ignored"

    class Kind(models.TextChoices):
        FAULT = "fault"
        TOOL_ERROR = "tool_error"
        # Advice from runs in which nothing went wrong. It is grouped and curated alike, but not listed.
        TIP = "tip"

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="problems")
    kind = models.CharField(max_length=12, choices=Kind, default=Kind.FAULT)
    title = models.CharField(max_length=200)
    description = models.TextField(blank=True)  # How to tell that a run shows it.
    cause = models.CharField(max_length=8, choices=Cause, default=Cause.UNKNOWN)
    remedy = models.TextField(blank=True)  # What to change, where a playbook cannot mend it.
    # A digest of the text that its runs share, if code grouped them and not a model.
    signature = models.CharField(max_length=32, blank=True)
    run_count = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)

    note = models.TextField(blank=True)  # Why there is no new fix.
    curated_runs = models.PositiveIntegerField(default=0)  # How many it had when the Curator last read it.
    # The canary that measured it to be rarer with its fix than without.
    confirmed_by = models.ForeignKey(Canary, models.SET_NULL, null=True, related_name="confirmed")
    returned_at = models.DateTimeField(null=True)
    is_return_told = models.BooleanField(default=True)  # False until the webhook's message is queued.

    # What people did. No model changes a field that is named in `edited`.
    edited = ArrayField(models.CharField(max_length=20), default=list)
    marked = models.CharField(max_length=8, choices=Status, blank=True)
    marked_at = models.DateTimeField(null=True)
    merged_into = models.ForeignKey("self", models.CASCADE, null=True, related_name="parts")
    version = models.PositiveIntegerField(default=1)

    class Meta:
        indexes = [models.Index(fields=["playbook", "-run_count"])]
        constraints = [
            models.UniqueConstraint(
                fields=["playbook", "signature"],
                condition=~models.Q(signature=""),
                name="one_problem_per_signature",
            )
        ]

    def __str__(self) -> str:
        return f"problem {self.pk}"

    @property
    def needs_brief(self) -> bool:
        """Whether someone other than the agent has to change something."""
        return self.cause not in (Cause.AGENT, Cause.UNKNOWN)

    def survivor(self) -> "Problem":
        return self.merged_into.survivor() if self.merged_into else self


class Sighting(models.Model):
    """A run that shows a problem."""

    problem = models.ForeignKey(Problem, models.CASCADE, related_name="sightings", db_index=False)
    run = models.ForeignKey(Run, models.CASCADE, related_name="sightings")
    # For each of "signal", "screen", "reflector" and "person" that saw it, the messages that show it.
    seen = models.JSONField(default=dict)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["problem", "run"], name="a_run_shows_a_problem_once")]

    def __str__(self) -> str:
        return f"run {self.run_id} in problem {self.problem_id}"

    @property
    def lines(self) -> list[int]:
        """The decisive messages, according to the most careful reader."""
        readers = ("person", "reflector", "screen", "signal")
        return next((self.seen[reader] for reader in readers if self.seen.get(reader)), [])


class Correction(models.Model):
    """A person took a run out of a problem. Whoever sees it there again is sent where the person put it."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="corrections", db_index=False)
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="corrections")
    moved_to = models.ForeignKey(Problem, models.SET_NULL, null=True, related_name="+")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "problem"], name="one_correction_per_pair")]

    def __str__(self) -> str:
        return f"run {self.run_id} out of problem {self.problem_id}"


class ProblemComment(models.Model):
    problem = models.ForeignKey(Problem, models.CASCADE, related_name="comments")
    author = models.CharField(max_length=200)
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return self.text


class Finding(models.Model):
    """One thing that the Reflector found in a run, with the lessons that follow from it."""

    class State(models.TextChoices):
        NEW = "new"  # Its run is not finished until it has left this state.
        HELD = "held"  # No fix is due for its problem at present.
        DONE = "done"

    reflection = models.ForeignKey(Reflection, models.CASCADE, related_name="findings")
    problem = models.ForeignKey(Problem, models.SET_NULL, null=True, related_name="findings")
    state = models.CharField(max_length=4, choices=State, default=State.NEW)
    mistake = models.TextField(blank=True)  # Empty if the Reflector gave lessons and named no fault.
    cause = models.CharField(max_length=8, choices=Cause, default=Cause.UNKNOWN)
    confidence = models.CharField(max_length=6, blank=True)
    message = models.PositiveIntegerField(null=True)  # The index of the decisive one.
    lessons = ArrayField(models.PositiveIntegerField(), default=list)  # Indexes into the reflection's.
    # The entry that would have prevented it, had the agent followed it.
    ignored_entry = models.ForeignKey(Entry, models.SET_NULL, null=True, related_name="ignored_in")

    class Meta:
        indexes = [models.Index(name="new_findings", fields=["id"], condition=models.Q(state="new"))]

    def __str__(self) -> str:
        return self.mistake

    @property
    def run(self) -> Run:
        return self.reflection.run

    @property
    def lines(self) -> list[int]:
        if self.message is not None:
            return [self.message]
        return sorted({line for index in self.lessons for line in self.reflection.lessons[index]["lines"]})


class Screening(models.Model):
    """What the screen made of a run. It is never shown the run's outcome, so the two can be compared."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="screening")
    message_count = models.PositiveIntegerField()  # The run's, when it was read.
    # Empty for a verified failure that went straight to the Reflector, which then answers in its place.
    model = models.CharField(max_length=200, blank=True)
    failure_chance = models.FloatField(null=True)
    reason = models.TextField(blank=True)
    is_new_kind = models.BooleanField(default=False)  # It saw a fault that no known problem covers.
    gave_outcome = models.BooleanField(default=False)  # The run had none, so it was given this one.
    asked = ArrayField(models.BigIntegerField(), default=list)  # The problems that it looked for.
    created_at = models.DateTimeField(auto_now=True)

    class Meta:
        indexes = [GinIndex(fields=["asked"], name="screenings_by_problem")]

    def __str__(self) -> str:
        return f"screening of run {self.run_id}"

    @property
    def says_failed(self) -> bool:
        return self.failure_chance is not None and self.failure_chance >= 0.5
