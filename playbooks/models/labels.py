from django.db import models
from django.utils import timezone

from playbooks.models.runs import Run


class Label(models.Model):
    """A person's answer in the labelling queue, given without seeing what the screen said."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="labels", db_index=False)
    author = models.CharField(max_length=200)
    success = models.BooleanField(null=True)  # None if they skipped it.
    is_random = models.BooleanField()  # It was drawn whatever the screen said of it.
    screen_success = models.BooleanField(null=True)  # What the screen had said by then, if anything.
    # The run's outcome before and after, for undoing it. Erasing the run deletes this row.
    before = models.JSONField(default=dict)
    after = models.JSONField(default=dict)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["run", "author"], name="one_label_per_person")]

    def __str__(self) -> str:
        return f"label of run {self.run_id}"
