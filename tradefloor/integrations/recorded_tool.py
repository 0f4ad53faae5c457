"""Recording what a local function returns, for one that reads files, databases or the clock."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, cast, get_type_hints

import numpy as np
from pydantic import BaseModel, PydanticUserError, RootModel, TypeAdapter
from pydantic_core import to_jsonable_python

from tradefloor.core.canonical import Json, canonical, digest
from tradefloor.core.errors import InputError, RunStopped, shown
from tradefloor.integrations.source import source_of
from tradefloor.recording.calls import TOOL, Reply, Request
from tradefloor.recording.model_call import ToolCall
from tradefloor.recording.routing import own_take
from tradefloor.recording.scope import current_scope

Function = TypeVar("Function", bound=Callable[..., Any])


def recorded(function: Function) -> Function:
    """Store what a function returns or raises during a decision, and give that in replay.

    The result is stored as JSON, and comes back as the function's return annotation says, live too.
    An argument that is not data, such as a connection or an iterator, is known only by its type.
    The function may use the network in any way. Outside a decision it runs as it is.
    """
    if not callable(function) or inspect.isgeneratorfunction(function):
        raise InputError(f"recorded was given {shown(function)}; give a function that returns")
    name, signature = getattr(function, "__name__", "tool"), inspect.signature(function)
    source = functools.cache(lambda: source_of(function, constants=False))
    result_type = functools.cache(lambda: _result_type(function))

    def begin(*args: Any, **kwargs: Any) -> ToolCall | None:
        if (take := own_take()) is None or current_scope.get().is_in_tool:
            return None
        given = {k: _argument(v) for k, v in signature.bind(*args, **kwargs).arguments.items()}
        instructions = {"route": name, "source": source() if take.is_kept else None}
        return ToolCall(take, Request(TOOL, instructions, [given], repeatable=False))

    def reply(result: Any) -> Reply:
        try:
            stored = result_type().dump_python(result, mode="json", by_alias=True, warnings=False)
        except ValueError:
            raise RunStopped(
                f"{name} returned a {type(result).__name__}, which cannot be recorded; return "
                "text, numbers, lists, dicts, dataclasses or pydantic models"
            ) from None
        return Reply(stored, is_model_call=False)

    def restored(stored: Json) -> Any:
        with suppress(ValueError):  # the annotation is wrong
            return result_type().validate_json(canonical(stored))
        return stored

    @functools.wraps(function)
    def use(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(*args, **kwargs)) is None:
            return function(*args, **kwargs)
        return restored(call.run(lambda: reply(function(*args, **kwargs))))

    @functools.wraps(function)
    async def use_async(*args: Any, **kwargs: Any) -> Any:
        async def send() -> Reply:
            return reply(await function(*args, **kwargs))

        if (call := begin(*args, **kwargs)) is None:
            return await function(*args, **kwargs)
        return restored(await call.run_async(send))

    return cast(Function, use_async if inspect.iscoroutinefunction(function) else use)


def _argument(value: Any) -> Json:
    """An argument as JSON, or its type's name if it is not data.

    Reading an iterator would use it up, and a framework's run context holds times, ids and usage.
    """
    kind = type(value).__name__
    if isinstance(value, Iterator) or kind.endswith(("Context", "ContextWrapper", "Runtime")):
        return kind
    unread = _fields_with_iterators(value) if isinstance(value, BaseModel) else None
    if unread and isinstance(value, RootModel):
        return _argument(value.root)
    if is_dataclass(type(value)):
        value = _fields_of(value)
    if isinstance(value, dict):
        return {str(key): _argument(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_argument, value), key=repr)
    if isinstance(value, list | tuple):
        return list(map(_argument, value))
    try:
        return to_jsonable_python(
            value, exclude=unread or None, bytes_mode="base64", fallback=_array_or_type
        )
    except ValueError:
        return kind


def _fields_of(value: Any) -> dict[str, Any]:
    """Those of a dataclass or a pydantic model."""
    if isinstance(value, BaseModel):
        return vars(value) | (value.model_extra or {})
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _fields_with_iterators(model: BaseModel) -> set[str]:
    fields_of_model = _fields_of(model).items()
    return {name for name, item in fields_of_model if _holds_iterator(item, {id(model)})}


def _holds_iterator(value: Any, seen: set[int]) -> bool:
    """`seen` has the ids of what has been looked into, since a part may refer to its whole."""
    if id(value) in seen:
        return False
    seen.add(id(value))
    if isinstance(value, BaseModel) or is_dataclass(type(value)):
        value = _fields_of(value)
    if isinstance(value, dict | list | tuple):
        parts = value.values() if isinstance(value, dict) else value
        return any(_holds_iterator(part, seen) for part in parts)
    return isinstance(value, Iterator)


def _array_or_type(value: Any) -> Json:
    """An array or a table is known by a digest of its content, since it may be large."""
    kind = type(value).__name__
    if not hasattr(type(value), "__array__"):
        return kind
    content = np.asarray(value).tolist()
    if not isinstance(content, list):  # one of NumPy's scalars
        return _argument(content)
    labels = [list(map(str, axis)) for axis in getattr(value, "axes", ())]  # pandas has them
    return f"{kind} {digest([labels, _argument(content)])[:16]}"


def _result_type(function: Callable[..., Any]) -> TypeAdapter[Any]:
    with suppress(KeyError, NameError, TypeError, PydanticUserError):
        return TypeAdapter(get_type_hints(function)["return"])
    return TypeAdapter(Any)
