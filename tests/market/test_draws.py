"""The draws are sound and independent, and our own elementary functions are accurate."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tradefloor.engine.draws import Stream, normals, uniforms
from tradefloor.engine.numerics import portable_exp, portable_log

TICKS = Stream.COMPANY_TICKS
# Each gives the draws of the neighbour that is `step` away along one coordinate.
NEIGHBOURS = {
    "seed": lambda step, count: normals(step, TICKS, count),
    "high seed bits": lambda step, count: normals(step << 48, TICKS, count),
    "name": lambda step, count: normals(7, TICKS, count, name=step),
    "day": lambda step, count: normals(7, TICKS, count, day=step - 100),
}


def test_normals_are_normal_far_into_the_tails():
    draws = normals(1, TICKS, 2_000_000)
    assert stats.kstest(draws[:300_000], "norm").pvalue > 0.001
    assert draws.var() == pytest.approx(1, abs=0.004)
    assert stats.kurtosis(draws) == pytest.approx(0, abs=0.014)
    for depth in (2, 3, 4):
        for side in (1, -1):
            beyond = int((side * draws > depth).sum())
            assert stats.binomtest(beyond, len(draws), stats.norm.sf(depth)).pvalue > 0.001


def test_successive_uniforms_fill_the_cube_evenly():
    triples = uniforms(2, TICKS, 600_000).reshape(-1, 3)
    counts, _ = np.histogramdd(triples, bins=10, range=[(0, 1)] * 3)
    assert 0.001 < stats.chisquare(counts.ravel()).pvalue < 0.999


@pytest.mark.parametrize("power", [1, 2])
def test_a_stream_has_no_memory(power):
    draws = stats.zscore(normals(3, TICKS, 200_000) ** power)
    scores = [draws[lag:] @ draws[:-lag] / math.sqrt(len(draws)) for lag in range(1, 65)]
    assert np.abs(scores).max() < 4


@pytest.mark.parametrize("coordinate", NEIGHBOURS)
def test_neighbouring_streams_are_independent(coordinate):
    table = np.array([NEIGHBOURS[coordinate](step, 2_000) for step in range(200)])
    assert len(np.unique(table)) == table.size  # no stream is another, shifted
    for values in (table, table * table):
        scores = np.corrcoef(values)[np.triu_indices(200, 1)] * math.sqrt(2_000)
        assert (scores.mean(), scores.std()) == pytest.approx((0, 1), abs=0.03)
    first_draws = [NEIGHBOURS[coordinate](step, 1)[0] for step in range(3_000)]
    assert stats.kstest(first_draws, "norm").pvalue > 0.001


def test_families_of_draws_are_independent():
    table = np.array([normals(0, stream, 20_000) for stream in Stream])
    assert np.abs(np.corrcoef(table) - np.eye(len(table))).max() < 4 / math.sqrt(20_000)


def test_exchanging_name_and_day_gives_other_draws():
    assert normals(0, TICKS, 1, name=1, day=2) != normals(0, TICKS, 1, name=2, day=1)


@given(st.floats(-700, 700))
def test_exp_is_within_two_ulps(x):
    assert abs(portable_exp(x) - math.exp(x)) <= 2 * math.ulp(math.exp(x))


@given(st.floats(1e-300, 1e300) | st.floats(0.5, 2))
def test_log_is_within_three_ulps(x):
    assert abs(portable_log(x) - math.log(x)) <= 3 * math.ulp(math.log(x))
