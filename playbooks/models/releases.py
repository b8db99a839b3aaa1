from django.db import models

from playbooks.models.entries import Entry, Revision
from playbooks.models.playbooks import Playbook


class Release(models.Model):
    playbook = models.ForeignKey(Playbook, models.CASCADE, related_name="releases")
    number = models.PositiveIntegerField()
    author = models.CharField(max_length=200)
    summary = models.TextField()
    sections = models.JSONField(default=list)
    tokens = models.PositiveIntegerField()
    entry_count = models.PositiveIntegerField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["playbook", "number"], name="one_release_per_number")]

    def __str__(self) -> str:
        return f"release {self.number}"


class Change(models.Model):
    """What one release did to one entry. A release is the newest change of each entry up to it."""

    release = models.ForeignKey(Release, models.CASCADE, related_name="changes")
    entry = models.ForeignKey(Entry, models.CASCADE, related_name="changes")
    before = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    after = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    merged_into = models.ForeignKey(Entry, models.CASCADE, null=True, related_name="+")
    delta = models.ForeignKey("Delta", models.SET_NULL, null=True, related_name="changes")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["release", "entry"], name="one_change_per_entry")]

    def __str__(self) -> str:
        return f"{self.entry} in {self.release}"

    @property
    def kind(self) -> str:
        revision = self.after or self.before
        return revision.kind if revision else ""
