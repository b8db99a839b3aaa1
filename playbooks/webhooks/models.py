from urllib.parse import urlsplit

from django.db import models

from playbooks.models import Playbook


class Webhook(models.Model):
    playbook = models.OneToOneField(Playbook, models.CASCADE, primary_key=True, related_name="webhook")
    url = models.TextField()  # At Slack, the address is itself a secret.
    secret = models.CharField(max_length=60)
    site_url = models.TextField()  # The base of links in messages, if FILMROOM_URL is not set.
    on_deltas = models.BooleanField(default=True)
    on_releases = models.BooleanField(default=True)
    quiet_minutes = models.PositiveIntegerField(default=15)  # The least time between messages on deltas.

    # How far announcements have got. Both numbers grow under the playbook's lock, so none is passed over.
    last_delta = models.BigIntegerField(default=0)
    last_release = models.PositiveIntegerField(default=0)
    deltas_told_at = models.DateTimeField(null=True)
    releases_told_at = models.DateTimeField(null=True)

    tried_at = models.DateTimeField(null=True)
    tried_type = models.CharField(max_length=40, blank=True)
    worked = models.BooleanField(default=False)
    result = models.TextField(blank=True)

    def __str__(self) -> str:
        return urlsplit(self.url).hostname or ""
