"""Telling whether anything has happened in a playbook."""

from django.db.models import BigIntegerField, Count, Sum
from django.db.models.expressions import RawSQL

from agents.gate.models import GateSettings
from agents.models import Checkpoint
from playbooks.insight.models import DayTotal, Summary
from playbooks.models import Job, Playbook

# Upkeep writes these even when it finds nothing new. A person's change to the gate's settings is an event.
BOOKKEEPING = (Job, Checkpoint, DayTotal, Summary, GateSettings)


def fingerprint(playbook: Playbook) -> list[object]:
    """This differs once the playbook's row, or any row that names it, is added, changed or deleted."""
    tables = [Playbook.objects.filter(pk=playbook.pk)] + [
        link.field.model._default_manager.filter(**{link.field.name: playbook})
        for link in Playbook._meta.related_objects
        if link.related_model not in BOOKKEEPING and not link.many_to_many
    ]
    writer = RawSQL("xmin::text::bigint", [], BigIntegerField())  # The transaction that last wrote the row.
    return [rows.aggregate(count=Count("*"), writers=Sum(writer)) for rows in tables]
