from django.db import models

from playbooks.models import Entry, Playbook, Run

# The ways to sort entries by the sums of their cells.
ORDERS = {
    "judged": ("-judged", "-runs"),
    "harmful": ("-harmful", "helpful"),
    "helpful": ("-helpful", "harmful"),
    "used": ("-runs",),
}


class TaskGroup(models.Model):
    """A cluster of untagged tasks that mean much the same."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="task_groups")
    label = models.CharField(max_length=200)
    centre = models.BinaryField()
    fitted_on = models.PositiveIntegerField()  # How many tasks the playbook had when it was formed.

    def __str__(self) -> str:
        return self.label


class Placement(models.Model):
    """The group of an untagged run's task, or no group if the task resembles none of them."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="placement")
    group = models.ForeignKey(TaskGroup, models.SET_NULL, null=True, related_name="placements")
    vector = models.BinaryField()  # Half precision, kept so that regrouping embeds nothing again.
    embedded_with = models.CharField(max_length=300)

    def __str__(self) -> str:
        return f"run {self.run_id} in group {self.group_id}"


class Summary(models.Model):
    """The figures that upkeep last summed from all of a playbook's runs."""

    playbook = models.OneToOneField(Playbook, models.CASCADE, primary_key=True, related_name="+")
    figures = models.JSONField()  # A `summary.Figures`, without the parts in `EntrySummary`.
    computed_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"summary of playbook {self.playbook_id}"


class EntrySummary(models.Model):
    """One entry's part of a summary. It is a row, so that a page can sort them all and read a few."""

    entry = models.OneToOneField(Entry, models.CASCADE, primary_key=True, related_name="+")
    summary = models.ForeignKey(Summary, models.CASCADE, related_name="entry_summaries", db_index=False)
    cells = models.JSONField()
    # The sums of its cells.
    runs = models.BigIntegerField()
    helpful = models.BigIntegerField()
    harmful = models.BigIntegerField()
    judged = models.BigIntegerField()
    verified = models.BigIntegerField()
    wasted = models.BigIntegerField()  # Tokens served to runs that cited other entries, or none.

    class Meta:
        db_table = "insight_standing"
        indexes = [
            *(
                models.Index(
                    fields=["summary", *order, "entry"], condition=models.Q(runs__gt=0), name=f"most_{name}"
                )
                for name, order in ORDERS.items()
            ),
            models.Index(
                fields=["summary", "-wasted", "entry"], condition=models.Q(wasted__gt=0), name="most_wasted"
            ),
        ]

    def __str__(self) -> str:
        return f"summary of entry {self.entry_id}"


class DayTotal(models.Model):
    """One day of one of the sums in playbooks.insight.totals."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="+", db_index=False)
    name = models.CharField(max_length=40)
    day = models.DateTimeField()  # Its start.
    until = models.DateTimeField()  # Rows that arrived from then on are in no day's sums.
    sums = models.JSONField()  # By key, then by figure.

    class Meta:
        constraints = [models.UniqueConstraint(fields=["playbook", "name", "day"], name="one_total_a_day")]

    def __str__(self) -> str:
        return f"{self.name} of {self.day:%Y-%m-%d}"
