"""The facts of tf-2's stories: which come out, how the crowd reacts, and what it leaves unpriced.

A company's story is a pure function of the seed, its ticker and the day, so stories need no state
and no order or shock can change them. `engine.newswire` puts them into words on demand.

Two fair coins make every story. One is its tone, which the crowd follows at once. The other says
whether the details are worth more than that reaction or less, by the same amount either way. So
the reaction has mean zero, and so has the unpriced part whatever the kind, tone and reaction.
"""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from tradefloor.engine.compiler import kernel, mechanism
from tradefloor.engine.draws import Key, Stream, stream_key, uniform
from tradefloor.engine.numerics import log
from tradefloor.engine.state import (
    DAYS_PER_QUARTER,
    OVERNIGHT,
    TICKS_PER_DAY,
    Integers,
    Record,
    Records,
)


class StoryKind(IntEnum):
    """What a story is about. The preset has a row of coefficients for each, up to `SOCIAL`."""

    EARNINGS = 0
    GUIDANCE = 1
    # Three pairs, each of a bad and a good kind.
    FINE = 2
    AWARD = 3
    RECALL = 4
    LAUNCH = 5
    DILUTION = 6
    BUYBACK = 7
    CONTRACT = 8
    CUSTOMER = 9
    SUPPLIER = 10
    RIVAL = 11
    INSIDER = 12
    RATES = 13
    OIL = 14
    TARIFF = 15
    RUMOUR = 16
    SOCIAL = 17
    # These follow an earlier story. An outcome confirms or denies a rumour.
    REPEAT = 18
    CORRECTION = 19
    OUTCOME = 20


KINDS = tuple(kind.name.lower() for kind in StoryKind)
RUMOUR_SOURCES = 8
RECORD_LENGTH = 20  # a source's track record is so many right out of this many
_NO_STORY = -1
_FIRST_LAG, _LAGS = 2, 5  # a follow-up comes 2 to 6 days after its story
_STEPS = 1000  # a reaction is a whole number of tenths of a percent, so text can state it exactly

# Columns of the preset's `story_kinds`, then the place of each draw in a company's day.
_CHANCE, _MIN_MOVE, _MAX_MOVE, _MIN_ERROR, _MAX_ERROR = range(5)
_KIND, _TONE, _MOVE, _SIDE, _ERROR, _IS_OVERNIGHT, _TICK, _LAG, _SOURCE = range(9)


class Fact(NamedTuple):
    """The truth of one story."""

    name: int  # the company's place in the roster
    day: int
    tick: int  # the minutes traded when it came out
    kind: int
    tone: int
    origin: int  # the day of the story that it follows, or its own
    source: int  # of a rumour
    reaction: float  # a log return
    unpriced: float  # a log return
    move: float  # the reaction, as a share of the price
    worth: float  # as a share of the price


_FIELDS = Fact.__annotations__.items()
FACT = np.dtype([(field, "<i8" if kind is int else "<f8") for field, kind in _FIELDS])


class _Story(NamedTuple):
    kind: int
    tone: int
    move: float
    rest: float  # what the move leaves unpriced, as a share of the price
    origin: int
    source: int


@mechanism
def story_effect(seed: Key, name: int, day: int, preset: Record) -> tuple[float, float, int, bool]:
    """A company's reaction and unpriced part as log returns, their tick, and whether it reports."""
    story = _story(seed, name, day, preset)
    if story.kind == _NO_STORY:
        return 0.0, 0.0, OVERNIGHT, False
    tick = _tick(seed, name, day, story.kind, preset)
    return log(1.0 + story.move), log(1.0 + story.rest), tick, story.kind == StoryKind.EARNINGS


@mechanism
def earnings_offset(seed: Key, name: int) -> int:
    """The day of each quarter on which a company reports."""
    return int(uniform(stream_key(seed, Stream.STORY_START.value, name, 0), 0) * DAYS_PER_QUARTER)


@mechanism
def track_record(seed: Key, source: int) -> int:
    """How often a source is right. Sources come in pairs, one as good as the other is bad."""
    key = stream_key(seed, Stream.STORY_START.value, source // 2, 1)
    right = RECORD_LENGTH - 1 - int(uniform(key, 0) * 3)
    return right if int(uniform(key, 1) * 2) == source % 2 else RECORD_LENGTH - right


@mechanism
def _story(seed: Key, name: int, day: int, preset: Record) -> _Story:
    story = _new_story(seed, name, day, preset)
    if story.kind != _NO_STORY:
        return story
    for lag in range(_FIRST_LAG, _FIRST_LAG + _LAGS):
        if _FIRST_LAG + int(uniform(_key(seed, name, day - lag), _LAG) * _LAGS) == lag:
            earlier = _new_story(seed, name, day - lag, preset)
            if earlier.kind == StoryKind.RUMOUR:
                return _outcome(seed, _key(seed, name, day), earlier)
            is_deal = earlier.kind == StoryKind.CONTRACT or (
                StoryKind.FINE.value <= earlier.kind <= StoryKind.AWARD.value
            )
            if is_deal and earlier.rest * earlier.tone > 0.0:
                return _second_report(_key(seed, name, day), earlier, preset)
    return story


@mechanism
def _new_story(seed: Key, name: int, day: int, preset: Record) -> _Story:
    key, kinds = _key(seed, name, day), preset.story_kinds
    kind = StoryKind.EARNINGS.value
    if day % DAYS_PER_QUARTER != earnings_offset(seed, name):
        position = uniform(key, _KIND)
        while position >= kinds[kind, _CHANCE]:
            position -= kinds[kind, _CHANCE]
            kind += 1
            if kind == len(kinds):
                return _Story(_NO_STORY, 0, 0.0, 0.0, day, 0)
    tone, row = _coin(key, _TONE), kinds[kind]
    move = _rounded(_between(row[_MIN_MOVE], row[_MAX_MOVE], uniform(key, _MOVE)))
    error = _coin(key, _SIDE) * _between(row[_MIN_ERROR], row[_MAX_ERROR], uniform(key, _ERROR))
    rest, source = move * error, 0
    if kind == StoryKind.EARNINGS:
        rest = error  # one-off items are as large in a narrow beat as in a wide one
    elif kind == StoryKind.RUMOUR:  # the crowd gives every rumour even odds
        source = int(uniform(key, _SOURCE) * RUMOUR_SOURCES)
        rest = move * (2.0 * track_record(seed, source) / RECORD_LENGTH - 1.0)
    elif StoryKind.FINE.value <= kind <= StoryKind.BUYBACK.value:
        kind = kind // 2 * 2 + int(tone > 0)
    return _Story(kind, tone, tone * move, tone * rest, day, source)


@mechanism
def _outcome(seed: Key, key: Key, rumour: _Story) -> _Story:
    """A rumour proves true as often as its source's record says, and the crowd prices it right."""
    chance = track_record(seed, rumour.source) / RECORD_LENGTH
    is_true = uniform(key, _SIDE) < chance
    move = 2.0 * rumour.move * (1.0 - chance if is_true else -chance)
    tone = rumour.tone if is_true else -rumour.tone
    return _Story(StoryKind.OUTCOME.value, tone, move, 0.0, rumour.origin, rumour.source)


@mechanism
def _second_report(key: Key, earlier: _Story, preset: Record) -> _Story:
    """More of the same news, stale or fresh, or a correction that takes part of it back."""
    tone, side = _coin(key, _TONE), _coin(key, _SIDE)
    share = _between(preset.second_report[0], preset.second_report[1], uniform(key, _MOVE))
    move = tone * _rounded(abs(earlier.move + earlier.rest) * share)
    if tone == earlier.tone:
        return _Story(StoryKind.REPEAT.value, tone, move, side * move, earlier.origin, 0)
    row = preset.story_kinds[earlier.kind]
    error = side * _between(row[_MIN_ERROR], row[_MAX_ERROR], uniform(key, _ERROR))
    return _Story(StoryKind.CORRECTION.value, tone, move, move * error, earlier.origin, 0)


@mechanism
def _tick(seed: Key, name: int, day: int, kind: int, preset: Record) -> int:
    key = _key(seed, name, day)
    if kind == StoryKind.EARNINGS or uniform(key, _IS_OVERNIGHT) < preset.story_overnight:
        return OVERNIGHT
    return int(uniform(key, _TICK) * TICKS_PER_DAY)


@mechanism
def _key(seed: Key, name: int, day: int) -> Key:
    return stream_key(seed, Stream.STORY.value, name, day)


@mechanism
def _coin(key: Key, index: int) -> int:
    return 1 if uniform(key, index) < 0.5 else -1


@mechanism
def _between(low: float, high: float, draw: float) -> float:
    return low + (high - low) * draw


@mechanism
def _rounded(move: float) -> float:
    return float(np.floor(move * _STEPS + 0.5) / _STEPS)


@kernel
def draw_facts(
    seed: Key, names: Integers, places: Integers, first: int, end: int, presets: Records
) -> list[tuple[int, int, int, int, int, int, int, float, float, float, float]]:
    """The fields of each `Fact` from day `first` up to `end`, by day and then as `names` run.

    `names` are the companies' keys, and `places` their places in the roster.
    """
    facts = []
    for day in range(first, end):
        for index, name in enumerate(names):
            kind, tone, move, rest, origin, source = _story(seed, name, day, presets[0])
            if kind != _NO_STORY:
                tick = _tick(seed, name, day, kind, presets[0]) - OVERNIGHT
                what = places[index], day, tick, kind, tone, origin, source
                facts.append((*what, log(1.0 + move), log(1.0 + rest), move, move + rest))
    return facts


@kernel
def company_events(
    seed: Key, name: int, first: int, end: int, presets: Records
) -> list[tuple[int, int, float]]:
    """The kind, day and worth of a company's stories, with follow-ups as what they follow."""
    events = []
    for day in range(first, end):
        story = _story(seed, name, day, presets[0])
        if story.kind == _NO_STORY:
            continue
        earlier = story if story.origin == day else _story(seed, name, story.origin, presets[0])
        worth = story.move + story.rest
        if story.kind != StoryKind.OUTCOME:
            events.append((earlier.kind, day, worth))
        elif story.tone == earlier.tone:  # a rumour counts once it is confirmed, and in full
            events.append((StoryKind.CONTRACT.value, day, earlier.move + earlier.rest + worth))
    return events


@kernel
def track_records(seed: Key) -> list[int]:
    return [track_record(seed, source) for source in range(RUMOUR_SOURCES)]
