"""Turning numbers and templates into sentences, by counter-based draws.

In a template, `[a|b]` is one choice at random, `<good/bad>` is chosen by the story's tone, and
`{name}` is a fact of the story or else one entry of the list of words with that name.
"""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal
from functools import cache, partial
from itertools import chain, count
from typing import TypeVar

import numpy as np

from tradefloor.engine.draws import Stream, uniform_block

Item = TypeVar("Item")

_BY_TONE = re.compile(r"<([^<>/]*)/([^<>/]*)>")
_CHOICE = re.compile(r"\[([^\[\]]*)\]")
_NEEDS_AN = re.compile(r" (?<=\b[Aa] )(?=\$?(?:8|1[18](?!\d))|(?!one|uni|us|uti)(?i:[aeiou]))")
_UNITS = (
    (1e12, " trillion", "tn"),
    (1e9, " billion", "bn"),
    (1e6, " million", "m"),
)


class Draws:
    """The draws of one stream, name and day, taken in turn."""

    def __init__(self, seed: int, stream: Stream, name: int, day: int = 0) -> None:
        block = partial(uniform_block, np.uint64(seed), int(stream), name, day)
        self.uniform = chain.from_iterable(map(block, count())).__next__

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.uniform()

    def choice(self, items: Sequence[Item]) -> Item:
        return items[int(self.uniform() * len(items))]

    def shuffled(self, items: Sequence[Item]) -> list[Item]:
        return sorted(items, key=lambda _: self.uniform())


def figure(value: float, digits: int = 3) -> str:
    """A number to so many significant digits, with commas and no exponent."""
    text = f"{value:.{digits}g}"
    return text if abs(value) < 999 and "e" not in text else f"{Decimal(text):,f}"


def quantity(value: float, digits: int = 3, *, is_short: bool = True, shift: int = 0) -> str:
    """A large number as "1.24bn" or "1.24 billion". A `shift` of 1 or -1 moves it one unit."""
    for place, (size, _, _) in enumerate(_UNITS):
        if abs(value) >= size:
            # Only neighbouring units that a journalist would use: 0.43bn or 1,240m.
            if (shift > 0 and place > 0 and value >= 100 * size) or (
                shift < 0 and place < len(_UNITS) - 1 and value < 10 * size
            ):
                place -= shift
            size, long, short = _UNITS[place]
            return figure(value / size, digits) + (short if is_short else long)
    return figure(value, digits)


def dollars(value: float) -> str:
    """A sum as the profiles give it."""
    return "$" + quantity(value)


class Writer:
    """Writes one story, in a house style of its own."""

    def __init__(self, draws: Draws, words: Mapping[str, Sequence[str]]) -> None:
        self.draws, self._words = draws, words
        self._is_short = draws.uniform() < 0.4
        self._percent = draws.choice(("%", "%", " percent"))

    def count(self, value: float, digits: int = 3) -> str:
        shift = self.draws.choice((-1, 0, 0, 1 if digits < 4 else 0))  # never $0.3273 billion
        return quantity(value, digits, is_short=self._is_short, shift=shift)

    def money(self, value: float, digits: int = 3) -> str:
        return "$" + self.count(value, digits)

    def money_range(self, low: float, high: float, digits: int) -> list[str]:
        return ["$" + quantity(value, digits, is_short=self._is_short) for value in (low, high)]

    def percent(self, share: float) -> str:
        return figure(100 * share, 2) + self._percent

    def price_move(self, share: float) -> str:
        return f"{100 * abs(share):.1f}{self._percent}"

    def rate_change(self, change: float) -> str:
        if self.draws.uniform() < 0.5:
            return f"{figure(10_000 * change, 2)} basis points"
        points = figure(100 * change, 2)
        return f"{points} percentage point{'' if points == '1' else 's'}"

    def per_share(self, value: float) -> str:
        if value < 1:
            cents = figure(100 * value, 2)
            return f"{cents} cent{'' if cents == '1' else 's'} a share"
        return f"${value:,.2f} a share"

    def composer(self, tone: int, slots: Mapping[str, str]) -> "Composer":
        return Composer(self.draws, self._words, tone, slots)


class Composer(dict[str, str]):
    """Fills in templates. It holds a story's facts by slot, and draws words for any other slot."""

    def __init__(
        self, draws: Draws, words: Mapping[str, Sequence[str]], tone: int, slots: Mapping[str, str]
    ) -> None:
        super().__init__(slots)
        self._uniform, self._words, self._is_good = draws.uniform, words, tone > 0

    def __missing__(self, name: str) -> str:
        return self.phrase(self._words[name])

    def phrase(self, templates: Sequence[str]) -> str:
        """One of the templates, with its choices made and then its slots filled."""
        uniform = self._uniform
        text, choices = _parsed(templates[int(uniform() * len(templates))], self._is_good)
        if choices:
            made = [(mark, options[int(uniform() * len(options))]) for mark, options in choices]
            for mark, option in reversed(made):
                text = text.replace(mark, option)
        return text.format_map(self) if "{" in text else text

    def sentence(self, templates: Sequence[str]) -> str:
        text = self.phrase(templates)
        if "a " in text or "A " in text:  # far quicker to rule out than the pattern is
            text = _NEEDS_AN.sub("n ", text)
        return text[:1].upper() + text[1:]


@cache
def _parsed(template: str, is_good: bool) -> tuple[str, list[tuple[str, list[str]]]]:
    """A template in one tone with a mark for each choice, and those choices, innermost first."""
    text = _BY_TONE.sub(r"\1" if is_good else r"\2", template)
    choices: list[tuple[str, list[str]]] = []

    def marked(choice: re.Match[str]) -> str:
        choices.append((mark := f"<{len(choices)}>", choice[1].split("|")))
        return mark

    while "[" in text:
        text = _CHOICE.sub(marked, text)
    return text, choices
