from django.db import models

from playbooks.models import Playbook, Run


class TaskGroup(models.Model):
    """A cluster of untagged tasks that mean much the same."""

    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="task_groups")
    label = models.CharField(max_length=200)
    centre = models.BinaryField()
    fitted_on = models.PositiveIntegerField()  # How many tasks the playbook had when it was formed.

    def __str__(self) -> str:
        return self.label


class Placement(models.Model):
    """Where an untagged run's task lies. Without a group, it is like none of them."""

    run = models.OneToOneField(Run, models.CASCADE, primary_key=True, related_name="placement")
    group = models.ForeignKey(TaskGroup, models.SET_NULL, null=True, related_name="placements")
    vector = models.BinaryField()  # Half precision, kept so that regrouping embeds nothing again.
    embedded_with = models.CharField(max_length=300)

    def __str__(self) -> str:
        return f"run {self.run_id} in group {self.group_id}"


class Summary(models.Model):
    """What upkeep last made of all of a playbook's runs."""

    playbook = models.OneToOneField(Playbook, models.CASCADE, primary_key=True, related_name="+")
    figures = models.JSONField()  # playbooks.insight.summary.Figures
    computed_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"summary of playbook {self.playbook_id}"
