import re

import pytest

import tradefloor as tf
from tests.report.runs import FIRST, HOSTILE, data, two_branches, two_versions
from tradefloor.report import save_page


def test_the_versions_page_maps_each_difference_and_shows_the_prompts_change(tmp_path):
    page = save_page(two_versions(), tmp_path / "diff.html")
    for market in data(page, "markets"):
        (difference,) = market["differences"]
        assert (market["days"], difference["day"]) == (4, 2)
        assert difference["old"]["orders"] == [f"BUY 100 {FIRST}"]
        assert difference["new"] == {"orders": [], "said": HOSTILE, "error": None}
    assert '<span class="added">+&lt;/script&gt;' in page.read_text()
    assert not re.search("<img|<!--|<script>|\x1b", page.read_text())


def test_the_branches_page_states_the_effect_and_marks_the_intervention(tmp_path):
    comparison = two_branches()
    page = save_page(comparison, tmp_path / "branches.html")
    (effect,) = comparison.effect.values()
    side = "higher" if effect > 0 else "lower"
    assert f"${abs(effect):,.0f} {side} in shock than in control" in page.read_text()
    assert data(page, "branches")["events"] == [
        {"day": 3, "text": "fork"},
        {"day": 4, "text": "shock: oil \N{MULTIPLICATION SIGN}2 for 3 days"},
    ]


def test_anything_else_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(tf.InputError, match=r"no page for 'dict'.*write_report"):
        save_page({}, tmp_path / "page.html")
