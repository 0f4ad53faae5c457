"""Finding the agent that `FILE.py:NAME`, `module:NAME` or a baseline's name stands for."""

import copy
import importlib
import importlib.util
import inspect
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from tradefloor.core.canonical import digest
from tradefloor.core.errors import InputError, TradefloorError, shown, unknown
from tradefloor.core.redaction import describe
from tradefloor.integrations.callable import callable_agent
from tradefloor.integrations.detection import adapter_for
from tradefloor.trading.baselines import Balanced, reference_agents

_loading = threading.RLock()


def baselines() -> dict[str, Any]:
    return {**reference_agents(), "balanced": Balanced()}


@dataclass(frozen=True)
class Entrant:
    """A reference to an agent, relative to `folder`. Calling it gives an agent for one episode."""

    reference: str
    folder: Path

    def __call__(self) -> Any:
        source, _, name = self.reference.rpartition(":")
        if not source:
            if name not in baselines():
                raise InputError(f"{unknown('baseline', name, baselines())} Or give FILE.py:NAME")
            return baselines()[name]
        module = self._guarded(lambda: self._module(source))
        if not hasattr(module, name):
            public = [item for item in vars(module) if not item.startswith("_")]
            raise InputError(f"{source}: {unknown('name', name, public)}")
        return self._guarded(lambda: as_agent(getattr(module, name)))

    def _guarded(self, load: Callable[[], Any]) -> Any:
        try:
            return load()
        except TradefloorError:
            raise
        except Exception as error:
            raise InputError(f"cannot load {self.reference}: {describe(error)}") from error

    def _module(self, source: str) -> ModuleType:
        path = (self.folder / source).resolve()
        with _loading:
            # As when Python runs a script, it can import the files beside it.
            beside = str(path.parent if path.suffix == ".py" else self.folder.resolve())
            if beside not in sys.path:
                sys.path.append(beside)
            return _file_module(path) if path.suffix == ".py" else importlib.import_module(source)


def _file_module(path: Path) -> ModuleType:
    """A file as a module, under a name that cannot clash with an installed package's."""
    if not path.is_file():
        raise InputError(f"there is no file {path}; check the agent's path")
    source = path.read_bytes()
    name = f"tradefloor_agent_{digest([str(path), source.hex()])[:12]}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            # Compiled afresh: cached bytecode misses an edit of equal length in the same second.
            exec(compile(source, path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def as_agent(thing: Any, *, is_fresh: bool = False) -> Any:
    """An agent from an adapter, a native or framework agent, a function, or a factory of one."""
    if not inspect.isclass(thing):
        if (adapter := adapter_for(thing)) is not None:
            return adapter
        if hasattr(thing, "act"):
            return thing if is_fresh else _copied(thing)
        if hasattr(thing, "join") and not isinstance(thing, str):
            return thing
    if not callable(thing):
        raise InputError(f"{shown(thing)} is not an agent, an adapter or a function that makes one")
    try:
        inspect.signature(thing).bind()
    except TypeError:
        return callable_agent(thing)
    return as_agent(thing(), is_fresh=True)


def _copied(agent: Any) -> Any:
    """A native agent may keep state, which must not pass from one episode to the next."""
    try:
        return copy.deepcopy(agent)
    except Exception as error:
        raise InputError(
            f"each episode needs a fresh {type(agent).__name__}, and it cannot be copied "
            f"({describe(error)}); name its class, or a function that makes one"
        ) from error
