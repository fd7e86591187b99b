"""Telling a guard's callers apart. Each asyncio task is one, and so is each thread outside them."""

import itertools
import sys
import threading
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary


class Callers:
    """Numbers the callers, and reports each task that is cancelled or ends in an error."""

    def __init__(self, on_failure: Callable[[int], None]) -> None:
        self._on_failure = on_failure
        self._numbers = itertools.count(1)
        self._thread = threading.local()
        self._tasks: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def new(self) -> int:
        return next(self._numbers)

    def current(self) -> int:
        task = _current_task()
        if task is None:
            if not hasattr(self._thread, "number"):
                self._thread.number = self.new()
            return int(self._thread.number)
        with self._lock:
            if task not in self._tasks:
                self._tasks[task] = self.new()
                task.add_done_callback(self._finish)
            return self._tasks[task]

    def report_failures(self) -> None:
        """Report the failed tasks now. Code that awaits a task can run before its callback does."""
        with self._lock:
            done = [task for task in self._tasks if task.done()]
        for task in done:
            self._finish(task)

    def _finish(self, task: Any) -> None:
        with self._lock:
            number = self._tasks.pop(task, None)
        # A finished task has a stack only if it raised. Asking for its exception instead would
        # keep asyncio from logging an error that nobody has awaited.
        if number and (task.cancelled() or task.get_stack(limit=1)):
            self._on_failure(number)


def _current_task() -> Any:
    """A program that has not imported asyncio has no tasks, and need not load it for a guard."""
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):  # not imported, not yet in full, or no loop
        return None
