"""What a playbook's model calls have cost, by role."""

from django.db.models import Count, F, FloatField, Q, QuerySet, Sum
from django.db.models.functions import Cast

from agents.models import ModelCall
from playbooks.insight.totals import Totals
from playbooks.models import Playbook


def _calls(playbook: Playbook) -> QuerySet[ModelCall]:
    payers = [playbook.pk, *playbook.copies.values_list("pk", flat=True)]  # Experiments spend on copies.
    return ModelCall.objects.filter(playbook__in=payers)


BY_ROLE = Totals(
    "spend",
    _calls,
    {
        "dollars": Cast(Sum("cost"), FloatField()),
        "calls": Count("*"),
        "unpriced": Count("pk", filter=Q(cost=None, input_tokens__gt=0)),
        "tokens": Sum(F("input_tokens") + F("output_tokens")),
    },
    key="role",
)
