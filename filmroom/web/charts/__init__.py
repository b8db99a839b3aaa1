"""Charts drawn on the server. Each function returns markup for a template to print.

Positions are percentages and text is never scaled, so one drawing suits a laptop and a phone. Colours
come from static/css/charts.css, and every full-size chart carries its figures as a table too.
"""

from filmroom.web.charts.lines import Marker, Point, Series, lines
from filmroom.web.charts.rows import Bar, Cell, Column, HeatRow, Interval, bars, forest, heat_map
from filmroom.web.charts.scales import Axis, dollars, number, percent, points
from filmroom.web.charts.sparks import spark

__all__ = [
    "Axis",
    "Bar",
    "Cell",
    "Column",
    "HeatRow",
    "Interval",
    "Marker",
    "Point",
    "Series",
    "bars",
    "dollars",
    "forest",
    "heat_map",
    "lines",
    "number",
    "percent",
    "points",
    "spark",
]
