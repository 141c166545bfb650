import json
from xml.etree import ElementTree

import pytest

from casemill.platform.web.charts import Bar, IntervalRow, Mark, Point, histogram, interval_plot, time_series
from tests.support.drift_traffic import HOUR, START


@pytest.mark.parametrize("values", [[0], [5, 5, 5], [1, None, 3], [1e-7, 1e9]])
def test_any_series_is_drawn_inside_its_frame(values):
    points = [Point(START + hour * HOUR, value) for hour, value in enumerate(values)]
    dots = list(ElementTree.fromstring(time_series(points, label="chart", height=100)).iter("circle"))
    assert len(dots) == sum(value is not None for value in values)
    assert all(0 <= float(dot.get("cx")[:-1]) <= 100 and 0 <= float(dot.get("cy")) <= 100 for dot in dots)


def test_daily_points_get_no_hours_between_them():
    chart = ElementTree.fromstring(
        time_series([Point(START + 24 * day * HOUR, 1) for day in (0, 1)], label="c")
    )
    labels = [text.text for text in chart.iter("text") if text.get("text-anchor") == "middle"]
    assert [label.split()[1] for label in labels] == [str((START + 24 * day * HOUR).day) for day in (0, 1)]


def test_names_stay_text():
    name = '"><script>x</script>'
    chart = ElementTree.fromstring(interval_plot([IntervalRow(name, 1, 0, 2)], label=name, marks=[(0, name)]))
    assert chart.find("svg").get("aria-label") == name
    assert [text.text for text in chart.iter("text")].count(name) == 2


def test_marks_that_nearly_touch_are_all_named():
    marks = [Mark(START + HOUR, "model=m in shop", "m"), Mark(START + 1.01 * HOUR, "prompt_version=v2")]
    chart = ElementTree.fromstring(histogram([Bar(START, 5)], 4 * HOUR, label="requests", marks=marks))
    flags = {text.text: text.get("y") for text in chart.iter("text") if text.get("class") == "flag"}
    assert flags == {"m": "10", "prompt_version=v2": "22"}


def test_a_histogram_gives_each_bar_and_each_mark_in_its_range_a_hover_value():
    marks = [Mark(START + HOUR, "model=<b>"), Mark(START - HOUR, "model=earlier")]
    chart = ElementTree.fromstring(
        histogram([Bar(START, 5, 2), Bar(START + 3 * HOUR, 1)], HOUR, label="requests", marks=marks)
    )
    assert [(x, [text for _, text in lines]) for x, _, lines in json.loads(chart.get("data-hints"))] == [
        (12.5, ["5 requests", "2 failed"]),
        (25, ["New: model=<b>"]),
        (87.5, ["1 request"]),
    ]
    assert float(chart.get("data-until")) == (START + 4 * HOUR).timestamp()
