"""Results that are saved as one JSON document, and read back from it."""

from os import PathLike
from pathlib import Path
from typing import ClassVar, Self

import orjson

from tradefloor.core.canonical import JsonObject, check_format
from tradefloor.core.display import Displayable
from tradefloor.core.storage import damage_to, load_document


class Stored(Displayable):
    """`as_dict` gives the document, and `from_dict` takes it back."""

    FORMAT: ClassVar[str]
    VERSION: ClassVar[int]

    @classmethod
    def from_dict(cls, stored: JsonObject) -> Self:
        raise NotImplementedError

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """What `to_json(path)` wrote."""
        stored = load_document(Path(path), cls.FORMAT, cls.VERSION)
        with damage_to(path):
            return cls.from_dict(stored)

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        """What `to_json()` returned."""
        with damage_to("the text"):
            stored = orjson.loads(text)
        check_format(stored, cls.FORMAT, cls.VERSION, "the text")
        with damage_to("the text"):
            return cls.from_dict(stored)
