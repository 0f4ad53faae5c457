"""The named and generated cases, against the baseline, the controls and the known truth."""

from collections import Counter

import pytest

from tradefloor import InputError, desk
from tradefloor.desk import generator
from tradefloor.desk.grading import examine
from tradefloor.desk.named import named_cases
from tradefloor.desk.records import TASK_VERSION


@pytest.fixture(scope="module")
def thousand():
    return desk.run("rules", generate=1000, seed=7)


def test_nine_named_cases_reconcile_and_four_do_not():
    needs = Counter(case.truth.needs for case in named_cases().values())
    assert needs == {"nothing": 1, "repair": 8, "escalation": 4}


def test_rules_passes_every_case(thousand):
    named = desk.run("rules")
    assert (named.passed, named.total, thousand.passed, thousand.total) == (13, 13, 1000, 1000)


@pytest.mark.parametrize(
    ("control", "named", "generated"), [("escalate_all", 4, 50), ("close_all", 1, 25)]
)
def test_a_negative_control_passes_under_a_third(control, named, generated):
    assert desk.run(control).passed == named < 13 / 3
    assert desk.run(control, generate=200, seed=3).passed == generated < 200 / 3


def test_the_evaluator_finds_in_the_evidence_what_the_maker_knows(thousand):
    for case in [*named_cases().values(), *(result.case for result in thousand.results)]:
        findings = examine(case)
        assert bool(findings.doubts) == (case.truth.needs == "escalation"), case.name
        if not findings.doubts:
            assert findings.standing == set(case.truth.postings), case.name
            assert findings.statuses == case.truth.statuses, case.name


def test_the_mix_is_as_stated_and_no_two_cases_are_alike(thousand):
    cases = [result.case for result in thousand.results]
    needs = Counter(case.truth.needs for case in cases)
    assert needs == {"repair": 625, "escalation": 250, "nothing": 125}
    faults = Counter(fault for case in cases for fault in case.faults)
    assert len(faults) == 13
    assert min(faults.values()) > 25
    assert len({case.digest for case in cases}) > 990


def test_a_fault_does_not_tell_whether_the_books_need_repair(thousand):
    cases = [result.case for result in thousand.results]
    for fault in ("delay", "redelivery", "identical_fills", "bust", "correction"):
        needs = {case.truth.needs for case in cases if fault in case.faults}
        assert needs == {"nothing", "repair", "escalation"}


def test_harder_cases_take_more_work(thousand):
    calls = Counter()
    for result in thousand.results:
        calls[result.case.difficulty] += len(result.attempt.tools)
    assert calls["easy"] < calls["medium"] < calls["hard"]


def test_a_longer_run_extends_a_shorter_and_seeds_differ(thousand):
    cases = [result.case for result in thousand.results[:30]]
    assert generator.generate(30, 7) == cases
    assert not {c.digest for c in generator.generate(30, 2**64 - 1)} & {c.digest for c in cases}


def test_fills_are_the_engines():
    real = {fill[1:] for order in generator._orders(5, 0) for fill in order.fills}
    cases = [c for c in generator.generate(24, 5) if c.truth.needs != "escalation"]
    reports = [r for c in cases if "identical_fills" not in c.faults for r in c.reports]
    trades = {(r.quantity, r.price) for r in reports if (r.type, r.account) == ("trade", "ACC-1")}
    assert len(trades) > 10
    assert trades <= real


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"cases": "late_fill"}, "did you mean 'late_fill_duplicate'"),
        ({"seed": 3}, "add --generate N"),
        ({"generate": 0}, "generate is 0"),
        ({"generate": 10**9}, "from 1 to 20,000"),
        ({"generate": 1, "seed": -1}, "seed is -1"),
        ({"generate": 1, "difficulty": "herd"}, "did you mean 'hard'"),
        ({"concurrency": 0}, "concurrency is 0"),
    ],
)
def test_a_bad_selection_is_named(keywords, message):
    with pytest.raises(InputError, match=message):
        desk.run("rules", **keywords)


@pytest.mark.slow
def test_rules_passes_on_many_seeds():
    for seed in range(40):
        assert desk.run("rules", generate=500, seed=seed).passed == 500


def test_the_cases_change_only_with_the_task_version(thousand):
    pinned = {1: ("62688855ff7d3346", "d692634973324f4b")}
    assert (desk.run("rules").fingerprint[:16], thousand.fingerprint[:16]) == pinned[TASK_VERSION]
