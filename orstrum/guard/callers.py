"""Telling a guard's callers apart. Each asyncio task is one, and so is each thread outside them."""

import itertools
import sys
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary


class _Thread:
    """A thread, within one context."""

    def __init__(self) -> None:
        self.id = threading.get_ident()


# `asyncio.to_thread` lends one thread to many tasks in turn, and gives each turn a new context.
_THREAD: ContextVar[_Thread | None] = ContextVar("orstrum_thread", default=None)


class Callers:
    """Numbers the callers, and reports each task that is cancelled or ends in an error."""

    def __init__(self, on_failure: Callable[[int], None]) -> None:
        self._on_failure = on_failure
        self._numbers = itertools.count(1)
        self._threads: WeakKeyDictionary[_Thread, int] = WeakKeyDictionary()
        self._tasks: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
        self._lock = threading.Lock()

    def new(self) -> int:
        return next(self._numbers)

    def current(self) -> int:
        task = _current_task()
        with self._lock:
            if task is None:
                return self._threads.setdefault(_current_thread(), self.new())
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


def _current_thread() -> _Thread:
    thread = _THREAD.get()
    if thread is None or thread.id != threading.get_ident():  # a copied context has another's
        thread = _Thread()
        _THREAD.set(thread)
    return thread


def _current_task() -> Any:
    """A program that has not imported asyncio has no tasks, and need not load it for a guard."""
    try:
        return sys.modules["asyncio"].current_task()
    except (KeyError, AttributeError, RuntimeError):  # not imported, not yet in full, or no loop
        return None
