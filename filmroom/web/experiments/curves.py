"""An experiment's summary as charts."""

import math
from statistics import fmean
from typing import Any

from filmroom.web import charts

MOST_POINTS = 50
TASKS = charts.Axis("Tasks learned from", charts.number, low=0, whole=True)


def charts_of(summary: dict[str, Any]) -> dict[str, str]:
    arms, baseline = summary["arms"], summary["baseline"]
    taught = [arm for arm in arms if arm["curve"]]
    window = max(5, max((len(arm["curve"]) for arm in taught), default=0) // 10)
    learning = [charts.Series(arm["title"], _rolling(arm["curve"], window)) for arm in taught]
    val = [(point["step"], point["accuracy"]) for point in summary["result"]["val"]]
    sizes = [
        charts.Series(arm["title"], [(p["step"], p["tokens"]) for p in _thinned(arm["curve"])])
        for arm in taught
    ]
    tones = {"better": "good", "worse": "bad", "unclear": "muted"}
    gains = [
        charts.Interval(
            arm["title"], paired["gain"], paired["low"], paired["high"], tone=tones[paired["verdict"]]
        )
        for arm in arms
        if (paired := arm["versus_baseline"])
    ]
    return {
        "learning": charts.lines(
            "Learning curve",
            [*learning, charts.Series("On the validation tasks", val, style="dots")],
            x=TASKS,
            y=charts.Axis(f"Right at first try, of the last {window}", charts.percent, low=0, high=1),
        ),
        "size": charts.lines(
            "Playbook size", sizes, x=TASKS, y=charts.Axis("Tokens, estimated", charts.number, low=0)
        ),
        "gains": charts.forest(
            "Gain over the baseline",
            gains,
            x=charts.Axis(f"Points against {baseline['title'].lower()}", charts.points),
        ),
    }


def _thinned(points: list[Any]) -> list[Any]:
    """At most `MOST_POINTS`, evenly spaced so that the last point is among them."""
    step = math.ceil(len(points) / MOST_POINTS)
    return points[(len(points) - 1) % step :: step]


def _rolling(curve: list[dict[str, Any]], window: int) -> list[tuple[int, float]]:
    return [
        (curve[end]["step"], fmean(point["success"] for point in curve[max(0, end + 1 - window) : end + 1]))
        for end in _thinned(list(range(len(curve))))
    ]
