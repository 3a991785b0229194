"""Runs network calls on threads and hands each result back to the one thread that owns all other state."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue

from resolver.problems import Problem, SendlockError

MAX_THREADS = 64
MAX_TRANSFERS = 16


class Workers:
    """A bounded set of threads for network calls. They are daemons, so Ctrl-C never waits for a slow server."""

    def __init__(self, threads: int = MAX_THREADS) -> None:
        self.chores: deque[Callable[[], object]] = deque()
        """Work to do on the owning thread while it would otherwise only wait."""
        self._backlog: deque[Callable[[], None]] = deque()
        self._finished: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self._running = 0
        self._threads = threads

    def submit[T](self, call: Callable[[], T], then: Callable[[T | Problem], None]) -> None:
        def work() -> None:
            try:
                self._finished.put(partial(then, call()))
            except SendlockError as failure:
                self._finished.put(partial(then, failure.problems[0]))
            except BaseException as fault:
                self._finished.put(partial(_raise, fault))

        self._backlog.append(work)
        self._start()

    def wait(self) -> bool:
        """Handle all that has finished, waiting for at least one call. False if none is under way."""
        if not self._running:
            return False
        while self.chores and self._finished.empty():
            self.chores.popleft()()
        while True:
            handle = self._finished.get()
            self._running -= 1
            self._start()
            handle()
            if self._finished.empty():
                return True

    def finish_chores(self) -> None:
        while self.chores:
            self.chores.popleft()()

    def _start(self) -> None:
        while self._backlog and self._running < self._threads:
            self._running += 1
            threading.Thread(target=self._backlog.popleft(), daemon=True).start()


def in_parallel[T](calls: Sequence[Callable[[], T]], threads: int = MAX_TRANSFERS) -> list[T]:
    """Run the calls on few enough threads for one server, and return their results. Raises the first failure."""
    results: dict[int, T] = {}

    def keep(index: int, result: T | Problem) -> None:
        if isinstance(result, Problem):
            raise SendlockError(result)
        results[index] = result

    workers = Workers(threads)
    for index, call in enumerate(calls):
        workers.submit(call, partial(keep, index))
    while workers.wait():
        pass
    return [results[index] for index in range(len(calls))]


def _raise(fault: BaseException) -> None:
    raise fault
