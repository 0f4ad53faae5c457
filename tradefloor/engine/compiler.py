"""How kernels are compiled and cached."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# numba checks only a kernel's own file for changes, though it inlines kernels from other files.
_SOURCES = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
).hexdigest()[:12]
_INTERNAL = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It is cached under the digest of the whole engine.

    It keeps the GIL: a call takes microseconds, less than handing over to another thread.
    """
    function.__qualname__ += f"_{_SOURCES}"
    dispatcher = numba.njit(error_model="numpy")(function)
    # numba tries beside the source, then the user's cache folder, and raises if both are read-only.
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    return cast(Function, dispatcher)


def mechanism(function: Function) -> Function:
    """Compile a function that only kernels call; without Python wrappers it compiles faster."""
    return cast(Function, _once(numba.njit(**_INTERNAL)(function)))


def inlined(function: Function) -> Function:
    """Compile a mechanism of the tick loops, which vectorise only if they contain no calls."""
    return cast(Function, _once(numba.njit(forceinline=True, **_INTERNAL)(function)))


def _once(dispatcher: Any) -> Any:
    """Keep numba from compiling a function afresh for each constant that it is called with."""
    resolve = dispatcher.get_call_template
    dispatcher.get_call_template = lambda arguments, keywords: resolve(
        tuple(map(numba.types.unliteral, arguments)), keywords
    )
    return dispatcher


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, compilation: Any) -> None:
        dispatcher = compilation.data["dispatcher"]
        module = dispatcher.py_func.__module__ or ""
        if not self.given and module.startswith("tradefloor."):
            self.given = True
            outlook = "later runs use the cache"
            if dispatcher.stats.cache_path is None:
                outlook = "set NUMBA_CACHE_DIR to a writable folder to keep the result"
            print(f"tradefloor: compiling the engine; {outlook}", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
