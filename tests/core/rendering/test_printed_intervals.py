"""A printed interval holds its own value, both as that is and as it is printed."""

import pytest
from attrs import evolve
from hypothesis import given
from hypothesis import strategies as st

from heldout import render
from heldout_core import Interval
from heldout_core.rendering.document import percent, percent_between, points_between, score_between
from heldout_core.statistics.intervals import rate_interval
from tests.core.statistics.reports import seeded, summarized


def test_the_page_shows_the_same_ends_as_the_sentence():
    summary = evolve(summarized("pf"), pass_rate=Interval(0.0013, 0.0012, 0.0014))
    assert render(summary, "html").count("0.1% to 0.14%") == 3  # the title, the heading and the chart


def test_a_rate_near_all_gets_more_digits():
    assert "99.98% (95% interval 99.9% to 99.996%)" in str(summarized("p" * 3999 + "f"))


@seeded
@given(st.sampled_from([40, 4000, 999_999]), st.integers(0, 1500), st.booleans())
def test_the_interval_of_a_rate_holds_it(runs, few, are_passes):
    passes = min(few, runs) if are_passes else max(runs - few, 0)
    rate = rate_interval([(passes / 1000, runs / 1000)] * 1000)
    low, high = (float(each.rstrip("%")) for each in percent_between(rate).split(" to "))
    assert low - 1e-7 <= 100 * passes / runs <= high + 1e-7
    assert low <= float(percent(rate.value).rstrip("%")) <= high


@pytest.mark.parametrize(
    ("between", "interval", "text"),
    [
        (percent_between, Interval(0.0013, 0.0012, 0.0014), "0.1% to 0.14%"),
        (points_between, Interval(-0.0017, -0.0018, -0.0016), "-0.2 to -0.16"),
        (score_between, Interval(0.99975, 0.9996, 0.9999), "0.9996 to 1.000"),
    ],
)
def test_an_end_is_never_rounded_past_the_value(between, interval, text):
    assert between(interval) == text
