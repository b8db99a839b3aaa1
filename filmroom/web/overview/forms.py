from datetime import UTC, datetime, timedelta

from django.utils import timezone

from filmroom.web.forms import Choice, Form

RANGES = {"1": "24 hours", "7": "7 days", "30": "30 days", "90": "90 days", "all": "All time"}
USUAL = "30"


class RangeForm(Form):
    days = Choice(RANGES)


def start_of(days: str) -> datetime:
    return datetime.fromtimestamp(0, UTC) if days == "all" else timezone.now() - timedelta(int(days))
