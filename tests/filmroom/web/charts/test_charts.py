from datetime import UTC, datetime, timedelta

import pytest
from bs4 import BeautifulSoup
from hypothesis import given
from hypothesis import strategies as st

from filmroom.web import charts
from filmroom.web.charts import Axis, Bar, Interval, Marker, Point, Series
from filmroom.web.charts.scales import Scale

HOSTILE = '"><script>alert(1)</script>'


def parsed(markup):
    return BeautifulSoup(markup, "html.parser")


def test_a_line_has_its_points_in_place_its_axes_and_a_table():
    series = [Series("Accuracy", [(0, 0.25), Point(10, 1, "9 of 9")])]
    chart = parsed(
        charts.lines("Curve", series, x=Axis("Tasks", whole=True), y=Axis("", charts.percent, 0, 1))
    )
    assert chart.polyline["points"] == "0,75.0 100,0"
    assert [text.text for text in chart("text")] == ["0%", "25%", "50%", "75%", "100%", "0", "5", "10"]
    assert [cell.text for cell in chart.tbody(["th", "td"])] == ["0", "25%", "10", "100% (9 of 9)"]


def test_crowded_markers_keep_their_lines_and_lose_their_labels():
    markers = [Marker(at, f"r{at}") for at in (10, 11, 12, 80)]
    chart = parsed(charts.lines("", [Series("", [(0, 0), (100, 1)])], x=Axis(), y=Axis(), markers=markers))
    assert len(chart(class_="chart-marker")) == 4
    assert [text.text for text in chart("text") if text.text.startswith("r")] == ["r12", "r80"]


def test_a_forest_plot_is_centred_on_zero():
    chart = parsed(charts.forest("", [Interval("a", 0.1, 0.0, 0.2)], x=Axis("", charts.points)))
    line = chart.find(class_="chart-line")
    assert (line["x1"], chart.circle["cx"], line["x2"]) == ("50.0%", "75.0%", "100%")
    assert chart.find(role="cell").text.strip() == "+10 (0 to +20)"


def test_labels_stay_text():
    heat = [charts.HeatRow(HOSTILE, [charts.Cell(HOSTILE, 1, HOSTILE, "/")], HOSTILE)]
    for chart in (
        charts.lines(HOSTILE, [Series(HOSTILE, [Point(0, 0, HOSTILE)])], x=Axis(HOSTILE), y=Axis(HOSTILE)),
        charts.bars(HOSTILE, [Bar(HOSTILE, 1, HOSTILE)], x=Axis(HOSTILE)),
        charts.heat_map(HOSTILE, [charts.Column(HOSTILE)], heat, corner=HOSTILE),
    ):
        assert parsed(chart).script is None
        assert HOSTILE in parsed(chart).text


def test_no_data_is_no_chart():
    assert charts.lines("", [Series("a", [])], x=Axis(), y=Axis()) == ""
    assert charts.bars("", [], x=Axis()) == charts.forest("", [], x=Axis()) == ""


@given(st.lists(st.integers(-(10**9), 10**9).map(lambda n: n / 1000), min_size=1), st.booleans())
def test_an_axis_holds_its_values_with_a_few_ticks(values, whole):
    scale = Scale(Axis(whole=whole), values)
    assert scale.low - 1e-6 <= min(values) <= max(values) <= scale.high + 1e-6
    assert 2 <= len(scale.ticks()) <= 6


@pytest.mark.parametrize(
    ("span", "labels"),
    [(timedelta(hours=3), ["1 Mar", "01:00", "02:00", "03:00"]), (timedelta(2), ["1 Mar", "12:00", "2 Mar"])],
)
def test_time_ticks_fall_on_round_moments(span, labels):
    start = datetime(2026, 3, 1, tzinfo=UTC)
    assert [label for _, label in Scale(Axis(), [start, start + span]).ticks()][: len(labels)] == labels
