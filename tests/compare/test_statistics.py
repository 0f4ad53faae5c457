"""The statistics, against SciPy and by simulation."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from tradefloor.studies import statistics


@given(st.integers(0, 400), st.integers(1, 400))
def test_the_sign_test_is_scipys_binomial_test(wins, losses):
    expected = stats.binomtest(wins, wins + losses).pvalue
    assert statistics.sign_test(wins, losses) == pytest.approx(expected, rel=1e-9)


def test_the_sign_test_copes_with_no_trials_and_with_very_many():
    assert statistics.sign_test(0, 0) == 1
    expected = stats.binomtest(10_200, 20_000).pvalue
    assert statistics.sign_test(10_200, 9_800) == pytest.approx(expected)


@given(st.lists(st.floats(0, 1), max_size=8), st.floats(0.001, 0.999))
def test_holm_rejects_what_the_step_down_procedure_does(p_values, level):
    rejected = set()
    for done, (p_value, index) in enumerate(sorted((p, i) for i, p in enumerate(p_values))):
        if p_value * (len(p_values) - done) > level:
            break
        rejected.add(index)
    assert {i for i, p in enumerate(statistics.holm(p_values)) if p <= level} == rejected


@pytest.mark.parametrize(("tests", "trials"), [(1, 6), (3, 7), (10, 9)])
def test_the_fewest_trials_are_the_shortest_significant_sweep(tests, trials):
    assert statistics.fewest_trials(tests) == trials
    longer, shorter = (tests * stats.binomtest(n, n).pvalue for n in (trials, trials - 1))
    assert longer <= 0.05 < shorter


@pytest.mark.parametrize(
    ("wins", "losses", "tests"), [(2, 0, 1), (5, 0, 1), (7, 3, 1), (19, 11, 10)]
)
def test_the_suggested_trials_have_about_the_promised_power(wins, losses, tests):
    trials = statistics.trials_to_decide(wins, losses, tests=tests)
    needed = stats.binom.isf(0.025 / tests, trials, 0.5)
    assert 0.75 < stats.binom.sf(needed, trials, (wins + 1) / (wins + losses + 2)) < 0.9


def test_ties_raise_the_suggested_trials_and_a_draw_suggests_none():
    doubled = statistics.trials_to_decide(7, 3, ties=10)
    assert doubled == pytest.approx(2 * statistics.trials_to_decide(7, 3), abs=1)
    assert statistics.trials_to_decide(4, 4) is None


def test_the_interval_is_that_of_scipys_resampled_t_statistics():
    values = np.random.default_rng(1).standard_t(3, 25)

    def size_of_t(sample, axis):
        return abs(sample.mean(axis) - values.mean()) / stats.sem(sample, axis)

    resampled = stats.bootstrap((values,), size_of_t, method="percentile", rng=2)
    reach = np.quantile(resampled.bootstrap_distribution, 0.95) * stats.sem(values)
    interval = statistics.bootstrap_interval(values.tolist())
    assert interval == pytest.approx((values.mean() - reach, values.mean() + reach), abs=reach / 15)


@pytest.mark.parametrize("count", [10, 30])
@pytest.mark.parametrize("freedom", [3, 1000])
def test_the_interval_covers_the_true_mean_about_95_percent_of_the_time(count, freedom):
    samples = np.random.default_rng(count).standard_t(freedom, (600, count)).tolist()
    covered = [low <= 0 <= high for low, high in map(statistics.bootstrap_interval, samples)]
    assert 0.92 <= np.mean(covered) <= 0.98


def test_the_interval_of_five_values_errs_on_the_wide_side():
    samples = np.random.default_rng(5).normal(size=(600, 5)).tolist()
    covered = [low <= 0 <= high for low, high in map(statistics.bootstrap_interval, samples)]
    assert 0.95 <= np.mean(covered) < 1


def test_the_interval_is_the_same_on_every_machine():
    assert statistics.bootstrap_interval([3.0, -1.0, 4.0, 1.0, -5.0, 9.0]) == (
        -3.3379632972129327,
        7.004629963879599,
    )


def test_too_few_values_have_no_interval_and_equal_ones_a_point():
    assert statistics.bootstrap_interval([1.0, 2.0, 3.0, 4.0]) is None
    assert statistics.bootstrap_interval([0.1] * 7) == (0.1, 0.1)
    low, high = statistics.bootstrap_interval([0.0] * 19 + [1.0])
    assert -1 < low < 0 < high < 1


def test_variation_agrees_with_scipys_analysis_of_variance():
    generator = np.random.default_rng(3)
    groups = generator.normal(0, 5, (300, 1)) + generator.normal(0, 2, (300, 4))
    market, sampling = statistics.variation(groups.tolist())
    assert 1 + 4 * (market / sampling) ** 2 == pytest.approx(stats.f_oneway(*groups).statistic)
    uneven = [group[: 1 + index % 4] for index, group in enumerate(groups.tolist())]
    assert statistics.variation(uneven) == pytest.approx((5, 2), rel=0.1)


def test_variation_needs_repeats_and_is_zero_for_equal_ones():
    assert statistics.variation([[1.0], [2.0]]) == (None, None)
    assert statistics.variation([[1.0, 3.0]]) == (None, math.sqrt(2))
    assert statistics.variation([[0.1] * 3, [0.7] * 3]).sampling == 0


def test_the_permutation_test_agrees_with_scipys_exact_one():
    old, new = np.array([0, 300, 500, 900]), np.array([700, 1100, 1500, 1200, 400])
    exact = stats.permutation_test(
        (old, new), lambda a, b: round(stats.energy_distance(a, b), 9), alternative="greater"
    )
    both = np.concatenate([old, new])
    found = statistics.permutation_test([(abs(both[:, None] - both), len(old))])
    assert found == pytest.approx(exact.pvalue, abs=0.03)


def test_the_permutation_test_calls_alike_groups_different_at_most_5_percent_of_the_time():
    generator = np.random.default_rng(4)

    def p_value(shift):
        strata = generator.integers(0, 10_000, (4, 4)) + np.array([0, 0, 0, shift])
        return statistics.permutation_test((abs(row[:, None] - row), 3) for row in strata)

    alarms = sum(p_value(0) <= 0.05 for _ in range(400))
    assert stats.binomtest(alarms, 400, 0.05, alternative="greater").pvalue > 0.05
    assert p_value(20_000) <= 0.05
