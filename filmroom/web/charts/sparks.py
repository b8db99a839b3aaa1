"""A count for each day, small enough for a row of a table."""

from collections.abc import Sequence
from datetime import date

from django.template.loader import render_to_string

from playbooks.text import plural

STEP, HEIGHT = 7, 24
LEAST = 3  # One among thousands must still stand out from a day with none.


def spark(noun: str, days: Sequence[tuple[date, int]]) -> str:
    """Each is scaled to its own busiest day."""
    most = max(count for _, count in days)
    bars = []
    for index, (day, count) in enumerate(days):
        height = max(round(HEIGHT * count / most), LEAST) if count else 1
        place = {"x": index * STEP, "y": HEIGHT - height, "height": height}
        bars.append({"day": day, "count": count, "said": plural(count, noun), **place})
    total = plural(sum(count for _, count in days), noun)
    drawing = {
        "bars": bars,
        "total": total,
        "today": days[-1][1],
        "width": len(days) * STEP,
        "height": HEIGHT,
    }
    return render_to_string("charts/spark.html", drawing)
