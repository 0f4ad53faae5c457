"""Canonical JSON, digests of it, and the first place where two values differ."""

import hashlib
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any, NamedTuple, TypeAlias

import orjson

from tradefloor.core.errors import InputError

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

_BATCH = 256  # under the 700 new objects at which Python collects garbage


def canonical(value: Json) -> bytes:
    """UTF-8 JSON with sorted keys, no white space and the shortest form of each float."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS)


def digest(value: Json) -> str:
    """The SHA-256 of a value's canonical JSON, in hexadecimal."""
    return hashlib.sha256(canonical(value)).hexdigest()


def digest_of_lists(*lists: Iterable[Json]) -> str:
    """The `digest` of a list of long lists. Only a batch of their items exists at a time."""
    state = hashlib.sha256(b"[")
    for number, items in enumerate(map(iter, lists)):
        state.update(b",[" if number else b"[")
        separator = b""
        while batch := list(islice(items, _BATCH)):
            state.update(separator + canonical(batch)[1:-1])
            separator = b","
        state.update(b"]")
    state.update(b"]")
    return state.hexdigest()


def pretty(value: Json) -> str:
    """Canonical JSON laid out for people and for line-based diffs."""
    return orjson.dumps(value, option=orjson.OPT_SORT_KEYS | orjson.OPT_INDENT_2).decode() + "\n"


def check_format(document: Json, name: str, version: int, place: object) -> None:
    """Refuse a stored document that is not format `name`, or is newer than `version`."""
    if not isinstance(document, dict) or document.get("format") != name:
        raise InputError(f"{place} is not a {name} file; check the path")
    found = document.get("version")
    if type(found) is not int or found < 1:
        raise InputError(f"{place} is damaged: its version is {found!r}; restore it from a copy")
    if found > version:
        raise InputError(
            f"{place} is in version {found!r} of the {name} format and this release reads up to "
            f"version {version}; upgrade tradefloor-hub to open it"
        )


class Absent:
    """Marks a key or an item that is missing from one side of a comparison."""

    def __repr__(self) -> str:
        return "(absent)"


ABSENT = Absent()


class Difference(NamedTuple):
    """Where two JSON values differ, as a path such as `assets[2].price`, and what each holds."""

    path: str
    old: Json
    new: Json


def first_difference(old: Json, new: Json, path: str = "") -> Difference | None:
    """The first differing leaf, visiting keys in the order that `new` has them."""
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        children = [
            (old.get(key, ABSENT), new.get(key, ABSENT), f"{path}.{key}" if path else str(key))
            for key in {**new, **old}
        ]
    elif isinstance(old, list | tuple) and isinstance(new, list | tuple):
        children = [
            (old[i] if i < len(old) else ABSENT, new[i] if i < len(new) else ABSENT, f"{path}[{i}]")
            for i in range(max(len(old), len(new)))
        ]
    else:
        return None if old == new and type(old) is type(new) else Difference(path, old, new)
    return next(filter(None, (first_difference(*child) for child in children)), None)
