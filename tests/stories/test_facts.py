"""What stories are worth, how they enter prices, and who may know it."""

import numpy as np
import pytest

from tests.stories.markets import UNIVERSE, market
from tradefloor.engine.preset import load_preset
from tradefloor.engine.stories import FACT, KINDS, StoryKind, draw_facts, track_records

PRESET = load_preset("tf-2").record


@pytest.fixture(scope="module")
def facts():
    names = np.arange(1000)
    return np.array(draw_facts(np.uint64(7), names, names, 0, 2000, PRESET), FACT)


def is_centred(values):
    return abs(values.mean()) <= 4 * values.std() / np.sqrt(len(values))


def test_every_kind_comes_out_and_each_company_reports_once_a_quarter(facts):
    assert set(facts["kind"]) == set(range(len(KINDS)))
    reports = facts[(facts["kind"] == StoryKind.EARNINGS) & (facts["name"] == 3)]
    assert set(np.diff(reports["day"])) == {63}
    assert not reports["tick"].any()


def test_the_unpriced_part_has_mean_zero_whatever_the_kind_tone_and_reaction(facts):
    for kind in range(len(KINDS)):
        for tone in (-1, 1):
            group = facts[(facts["kind"] == kind) & (facts["tone"] == tone)]
            order = np.abs(group["move"]).argsort()
            for half in np.array_split(group[order], 2) if len(group) else ():
                assert is_centred(np.expm1(half["unpriced"])), (KINDS[kind], tone)


def test_a_follow_up_cannot_be_traded_from_the_story_before_it(facts):
    firsts = {(fact["name"], fact["day"]): fact["tone"] for fact in facts}
    later = facts[(facts["origin"] != facts["day"]) & (facts["origin"] >= 0)]
    tones = np.array([firsts[fact["name"], fact["origin"]] for fact in later])
    is_outcome = later["kind"] == StoryKind.OUTCOME
    gains = tones * np.expm1(later["reaction"] + later["unpriced"])
    assert is_centred(gains[~is_outcome])
    for source, right in enumerate(track_records(np.uint64(7))):
        own = is_outcome & (later["source"] == source)
        assert is_centred(gains[own])
        assert is_centred((later["tone"] == tones)[own] - right / 20)


def test_the_price_takes_each_reaction_exactly():
    engine = market(60)
    facts, bars = engine.story_facts(), engine.history.bars
    booked = bars["factors"]["news"] + bars["factors"]["earnings"]
    assert booked[facts["day"], facts["name"]] == pytest.approx(facts["reaction"])
    assert np.count_nonzero(booked) == np.count_nonzero(facts["reaction"])


def test_a_story_is_public_from_the_tick_that_moves_its_price():
    fact = next(fact for fact in market(20).story_facts() if fact["tick"] and fact["reaction"])
    engine, ticker = market(int(fact["day"])), UNIVERSE[fact["name"]].ticker
    engine.run_ticks(int(fact["tick"]) - 1)
    before, early = engine.prices()[fact["name"]], engine.fork()
    engine.run_ticks(1)

    assert np.log(engine.prices()[fact["name"]] / before) == pytest.approx(
        fact["reaction"], abs=0.004
    )
    (item,) = (item for item in engine.news(0) if item.ticker == ticker)
    assert item not in early.news(0)
    assert item.id not in [story.id for story in early.stories()]
    assert early.briefing([item]) == {}


def test_nothing_of_a_day_is_public_before_it_opens():
    day = int(next(fact["day"] for fact in market(20).story_facts(5) if not fact["tick"]))
    engine = market(day)
    assert max(item.day for item in engine.news(5)) < day > engine.story_facts()["day"].max()
    engine.run_ticks(0)
    assert max(item.day for item in engine.news(5)) == day == engine.story_facts()["day"].max()


def test_a_company_has_the_same_facts_in_any_universe():
    alone = market(100, universe=[UNIVERSE[4]]).story_facts()
    among = market(100).story_facts()
    fields = ["day", "tick", "kind", "reaction", "unpriced"]
    assert alone[fields].tolist() == among[among["name"] == 4][fields].tolist() != []


def test_tf_1_has_no_documents():
    engine = market(20, model="tf-1")
    ticker = engine.tickers[0]
    assert engine.date(0) is engine.profile(ticker) is None
    assert engine.statements(ticker) == engine.calendar() == engine.stories() == []
    assert engine.briefing(engine.news(20)) == {}
    assert {item.body for item in engine.news(20)} == {""}
