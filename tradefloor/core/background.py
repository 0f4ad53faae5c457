"""One event loop, on a thread of its own, for every coroutine that agents hand us.

An async client is bound to the loop that first used it, so a loop per decision breaks it, and
the caller's own loop (a notebook's, say) cannot be re-entered. One lasting loop serves both.
"""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Frameworks run sync tools and graph nodes on the loop's executor, where they wait on models.
_MOST_BLOCKED_THREADS = 512

_lock = threading.Lock()
_loops: dict[int, asyncio.AbstractEventLoop] = {}  # by process id: threads do not survive a fork


def _loop() -> asyncio.AbstractEventLoop:
    with _lock:
        if (loop := _loops.get(os.getpid())) is None:
            loop = _loops[os.getpid()] = asyncio.new_event_loop()
            loop.set_default_executor(ThreadPoolExecutor(_MOST_BLOCKED_THREADS))
            threading.Thread(target=loop.run_forever, name="tradefloor", daemon=True).start()
        return loop


def wait(awaitable: Awaitable[T]) -> T:
    """Run `awaitable` on the shared loop, with the caller's context variables."""

    async def outcome() -> tuple[T] | BaseException:
        try:
            return (await awaitable,)
        except (SystemExit, KeyboardInterrupt) as error:  # either would stop the shared loop
            return error

    future = asyncio.run_coroutine_threadsafe(outcome(), _loop())
    try:
        result = future.result()
    finally:
        future.cancel()
    if isinstance(result, BaseException):
        raise result
    return result[0]


def resolved(value: Any) -> Any:
    """What a sync or async callable returned, waited for if need be."""
    return wait(value) if inspect.isawaitable(value) else value
