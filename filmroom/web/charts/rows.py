"""Charts with a labelled row for each thing: bars, intervals and heat maps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.template.loader import render_to_string

from filmroom.web.charts.scales import Axis, Scale

SHADES = 4


@dataclass(frozen=True)
class Bar:
    label: str
    value: float
    note: str = ""
    tone: str = ""
    url: str = ""


@dataclass(frozen=True)
class Interval:
    label: str
    estimate: float
    low: float
    high: float
    note: str = ""
    tone: str = ""
    url: str = ""
    about: str = ""  # A line under the label.


@dataclass(frozen=True)
class Column:
    label: str
    note: str = ""
    url: str = ""
    about: str = ""


@dataclass(frozen=True)
class Cell:
    text: str
    heat: float | None  # From -1 (bad) to 1 (good). None takes no side.
    note: str = ""
    url: str = ""
    parts: Sequence["Cell"] = ()  # Shown in place of the text, where each figure has its own link.

    @property
    def figures(self) -> Sequence["Cell"]:
        return self.parts or [self]

    @property
    def shade(self) -> str:
        heat = self.heat or 0
        depth = min(SHADES, round(abs(heat) * SHADES))
        if not depth:
            return "heat-plain"
        return f"heat-good-{depth}" if heat > 0 else f"heat-bad-{depth}"


@dataclass(frozen=True)
class HeatRow:
    label: str
    cells: Sequence[Cell | None]
    about: str = ""
    url: str = ""


def bars(title: str, rows: Sequence[Bar], *, x: Axis) -> str:
    """Bars from zero. Empty if there are none."""
    scale = Scale(x, [0, *(row.value for row in rows)])
    drawn = []
    for row in rows:
        start, end = sorted((scale.at(0), scale.at(row.value)))
        drawn.append({"row": row, "start": start, "width": round(end - start, 2), "text": x.show(row.value)})
    return _render(title, drawn, scale)


def forest(title: str, rows: Sequence[Interval], *, x: Axis) -> str:
    """Estimates with their intervals, around a line at zero. Empty if there are none."""
    if x.low is None and x.high is None:
        reach = max((abs(end) for row in rows for end in (row.low, row.high)), default=1)
        fitted = Scale(x, [-reach, reach])
        x = replace(x, low=fitted.low, high=fitted.high)
    scale = Scale(x, [0, *(end for row in rows for end in (row.low, row.high))])
    drawn = [
        {
            "row": row,
            "interval": [scale.at(value) for value in (row.low, row.estimate, row.high)],
            "text": f"{x.show(row.estimate)} ({x.show(row.low)} to {x.show(row.high)})",
        }
        for row in rows
    ]
    return _render(title, drawn, scale)


def heat_map(title: str, columns: Sequence[Column], rows: Sequence[HeatRow], *, corner: str) -> str:
    """A real table with a figure in each cell, so screen readers need no second version."""
    drawing = {"title": title, "columns": columns, "rows": rows, "corner": corner}
    return render_to_string("charts/heat_map.html", drawing) if rows and columns else ""


def _render(title: str, drawn: list[dict[str, object]], scale: Scale) -> str:
    drawing = {"title": title, "rows": drawn, "x": scale.axis, "ticks": scale.ticks(), "zero": scale.at(0)}
    return render_to_string("charts/rows.html", drawing) if drawn else ""
