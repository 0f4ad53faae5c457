"""Where in a decision some code is running. Threads and tasks inherit it from what started them."""

import asyncio
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import Context, ContextVar
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from tradefloor.recording.model_call import DeclaredCall
    from tradefloor.recording.take import Take
    from tradefloor.recording.wire import WireCall

T = TypeVar("T")

# The decision that code belongs to, so concurrent episodes never mix. It is None in a native
# agent, and has no value in a thread that no agent started.
current_take: ContextVar["Take | None"] = ContextVar("current_take", default=None)
running: set["Take"] = set()  # decisions whose agent is at work now

UNSET: Any = object()


class Scope(NamedTuple):
    role: str | None = None  # what calls are labelled with
    declared: "DeclaredCall | None" = None  # the adapter's call that is being answered
    sending: "WireCall | None" = None  # the request that is going out, and is caught already
    hooks: Mapping[object, Any] = {}  # the state of each framework's hooks that are switched on
    is_in_tool: bool = False  # in a recorded tool, which a replay does not run
    is_lasting: bool = False  # in something that serves every decision of its episode
    is_unrecorded: bool = False


OUTERMOST = Scope()
current_scope: ContextVar[Scope] = ContextVar("current_scope", default=OUTERMOST)


@contextmanager
def within(**changes: Any) -> Iterator[None]:
    token = current_scope.set(current_scope.get()._replace(**changes))
    try:
        yield
    finally:
        current_scope.reset(token)


def role(name: str) -> AbstractContextManager[None]:
    """Label the model calls made in a block or a function, so that costs can be told apart."""
    return within(role=str(name))


def unrecorded() -> AbstractContextManager[None]:
    """Let a block or a function use the network unseen: live and in replay, and outside budgets."""
    return within(is_unrecorded=True)


class Lane:
    """A thread, a task or a process of one decision, named by the order in which it was started.

    Equal requests made in parallel arrive in any order. Their lanes tell them apart.
    """

    def __init__(self, root: "Lane | None" = None, name: str = "") -> None:
        self.root, self.name = root, name  # the decision's own lane has no root
        self._started: dict[str, int] = {}

    def branch(self, work: str) -> "Lane":
        """Each kind of work is counted apart, since a library may start some on first use only."""
        self._started[work] = number = self._started.get(work, 0) + 1
        return Lane(self.root or self, f"{self.name}/{work}:{number}")


# Frameworks run work in contexts that they copied earlier, so a variable alone would lose the lane.
_thread = threading.local()
_task_lanes: WeakKeyDictionary[asyncio.Task[Any], Lane] = WeakKeyDictionary()
_context_lane: ContextVar[Lane | None] = ContextVar("lane", default=None)


def lane_of(take: "Take") -> Lane:
    task = asyncio.current_task() if asyncio._get_running_loop() else None
    lanes = task and _task_lanes.get(task), getattr(_thread, "lane", None), _context_lane.get()
    return next((lane for lane in lanes if lane and (lane.root or lane) is take.lane), take.lane)


class Inherited(NamedTuple):
    """What a thread or a child process takes over from the code that starts it."""

    take: "Take | None"
    scope: Scope
    lane: Lane | None

    @classmethod
    def by(cls, work: object) -> "Inherited":
        take, scope = current_take.get(), current_scope.get()
        is_counted = take is not None and scope.sending is None  # a replay sends nothing
        return cls(take, scope, lane_of(take).branch(_name(work)) if take and is_counted else None)

    def run(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> T:
        before, _thread.lane = getattr(_thread, "lane", None), self.lane
        tokens = current_scope.set(self.scope), _context_lane.set(self.lane)
        take_token = current_take.set(self.take)
        try:
            return function(*args, **kwargs)
        finally:
            current_take.reset(take_token)
            current_scope.reset(tokens[0])
            _context_lane.reset(tokens[1])
            _thread.lane = before


def carry_into_threads() -> None:
    """Python gives a new thread an empty context. From now on, one started by an agent inherits."""
    from wrapt import wrap_function_wrapper

    wrap_function_wrapper(threading.Thread, "start", _start)
    wrap_function_wrapper(ThreadPoolExecutor, "submit", _submit)
    wrap_function_wrapper(asyncio.BaseEventLoop, "create_task", _create_task)


def _is_inherited() -> bool:
    return current_take.get(UNSET) is not UNSET or current_scope.get().is_unrecorded


def _start(start: Any, thread: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _is_inherited():
        thread.run = partial(Inherited.by(getattr(thread, "_target", None)).run, thread.run)
    return start(*args, **kwargs)


def _submit(submit: Any, pool: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if not _is_inherited():
        return submit(*args, **kwargs)
    # The work inherits. A pool's thread must not, since it will serve others.
    return Context().run(submit, Inherited.by(args[0]).run, *args, **kwargs)


def _create_task(create: Any, loop: object, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    task = create(*args, **kwargs)
    if current_take.get() is not None and (lane := Inherited.by(task.get_coro()).lane):
        _task_lanes[task] = lane
    return task


def _name(work: object) -> str:
    while isinstance(work, partial):
        is_in_context = isinstance(getattr(work.func, "__self__", None), Context) and work.args
        work = work.args[0] if is_in_context else work.func
    return work if isinstance(work, str) else getattr(work, "__name__", "")
