"""Series against two axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from django.template.loader import render_to_string

from filmroom.web.charts.scales import Axis, Scale, Value

MOST_DOTS = 60
LABEL_GAP = 12  # Percent of the width that a marker's label needs on a phone.


class Point(NamedTuple):
    x: Value
    y: float
    note: str = ""


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[Point | tuple[Any, ...]]
    tone: str = ""  # good, bad, warn, muted, or "0" to "5" of the palette; otherwise its next colour.
    style: str = "line"  # Or dashed, steps, dots.


@dataclass(frozen=True)
class Marker:
    """A labelled line across the chart."""

    at: Value
    label: str
    note: str = ""


def lines(
    title: str,
    series: Sequence[Series],
    *,
    x: Axis,
    y: Axis,
    markers: Sequence[Marker] = (),
    levels: Sequence[Marker] = (),
) -> str:
    """`markers` stand on the x axis and `levels` lie on the y axis. Empty if there is nothing to draw."""
    filled = [(one, [Point(*point) for point in one.points]) for one in series if one.points]
    every = [point for _, points in filled for point in points]
    if not every:
        return ""
    across = Scale(x, [*(point.x for point in every), *(marker.at for marker in markers)])
    up = Scale(y, [*(point.y for point in every), *(level.at for level in levels)])
    drawing = {
        "title": title,
        "x": x,
        "y": y,
        "x_ticks": across.ticks(),
        "y_ticks": [(round(100 - at, 2), label) for at, label in up.ticks()],
        "series": [
            _draw_series(one, points, index, across, up) for index, (one, points) in enumerate(filled)
        ],
        "markers": _place_markers(markers, across),
        "levels": [(round(100 - up.at(level.at), 2), level.label) for level in levels],
        "table": _table(filled, across, up),
    }
    return render_to_string("charts/lines.html", drawing)


def _draw_series(series: Series, points: list[Point], index: int, across: Scale, up: Scale) -> dict[str, Any]:
    line = places = [(across.at(point.x), round(100 - up.at(point.y), 2)) for point in points]
    if series.style == "steps":
        corners = [corner for a, b in pairwise(places) for corner in (a, (b[0], a[1]))]
        line = [*corners, places[-1], (100, places[-1][1])]
    most_dots = 1 if series.style == "dashed" else MOST_DOTS
    dotted = series.style == "dots" or len(points) <= most_dots
    return {
        "name": series.name,
        "classes": f"tone-{series.tone or index % 6} is-{series.style}",
        "line": "" if series.style == "dots" else " ".join(f"{x},{y}" for x, y in line),
        "dots": [
            (*at, f"{series.name}, {across.show(point.x)}: {_describe(point, up)}")
            for at, point in zip(places, points, strict=True)
            if dotted
        ],
    }


def _place_markers(markers: Sequence[Marker], across: Scale) -> list[dict[str, Any]]:
    """Every marker has a line. Where labels would collide, only the later one is labelled."""
    spaced, taken = [], 100.0 + LABEL_GAP
    for marker in sorted(markers, key=lambda marker: marker.at, reverse=True):
        at = across.at(marker.at)
        labelled = taken - at >= LABEL_GAP
        if labelled:
            taken = at
        spaced.append({"at": at, "labelled": labelled, "marker": marker, "where": across.show(marker.at)})
    return spaced[::-1]


def _table(filled: list[tuple[Series, list[Point]]], across: Scale, up: Scale) -> list[tuple[str, list[str]]]:
    rows: dict[Any, list[list[str]]] = {}
    for column, (_, points) in enumerate(filled):
        for point in points:
            rows.setdefault(point.x, [[] for _ in filled])[column].append(_describe(point, up))
    return [(across.show(x), ["; ".join(cell) for cell in rows[x]]) for x in sorted(rows)]


def _describe(point: Point, up: Scale) -> str:
    return up.show(point.y) + (f" ({point.note})" if point.note else "")
