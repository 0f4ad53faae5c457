"""How a study's episodes are spread out. The results never depend on it."""

from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import TypeVar

from tradefloor.core.errors import InputError, real_number, shown, whole_number
from tradefloor.integrations.adapter import Options
from tradefloor.recording.limits import Budget, RateLimit

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Spread:
    """`concurrency` episodes may wait on models at once, making `rate_limit` calls a minute.

    CPU work goes to `workers` processes; `executor` takes every episode instead. `isolate` gives
    each agent a process of its own. A live decision of an adapter, and any decision of an isolated
    agent, may take `timeout` seconds. `budget` covers all adapters together.
    """

    concurrency: int = 8
    workers: int = 1
    executor: Executor | None = None
    rate_limit: float | None = None
    isolate: bool = False
    timeout: float | None = None
    budget: Budget | None = None

    def __post_init__(self) -> None:
        whole_number("concurrency", self.concurrency, 1, 512)
        whole_number("workers", self.workers, 1, 512)
        if self.timeout is not None:
            real_number("timeout", self.timeout, 0.001, 1e6)
        if self.rate_limit is not None:
            real_number("rate_limit", self.rate_limit, 0.001, 1e9)
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise InputError(
                f"executor is {shown(self.executor)}; give a concurrent.futures executor, "
                "such as a Dask client's get_executor()"
            )
        if self.executor is not None and (self.workers > 1 or self.isolate):
            raise InputError(
                "an executor cannot be combined with workers or isolate; leave one out"
            )

    def limits(self) -> Options:
        """The keywords that every adapter of one run is given."""
        limits = Options()
        if self.rate_limit is not None:
            limits["rate_limit"] = RateLimit(self.rate_limit)
        if self.timeout is not None:
            limits["timeout"] = self.timeout
        if self.budget is not None:
            limits["budget"] = self.budget
        return limits


def in_threads(
    function: Callable[[Item], Outcome],
    items: Iterable[Item],
    concurrency: int,
    on_stop: Callable[[], None] = lambda: None,
) -> list[Outcome]:
    """`function` of each item, in order. `on_stop` should hurry those under way if one fails."""
    items = list(items)
    if min(concurrency, len(items)) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(concurrency) as threads:
        return gathered([threads.submit(function, item) for item in items], on_stop)


def gathered(
    futures: list[Future[Outcome]], on_stop: Callable[[], None] = lambda: None
) -> list[Outcome]:
    """The results in order. The first failure, or Ctrl-C, cancels what has not begun."""
    try:
        done = wait(futures, return_when=FIRST_EXCEPTION).done
        for future in futures:
            if future in done:
                future.result()
    except BaseException:
        for future in futures:
            future.cancel()
        on_stop()
        raise
    return [future.result() for future in futures]
