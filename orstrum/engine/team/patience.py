"""How long one event has waited for the team's server."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec import Struct

STEP_SECONDS = 15  # the longest that one event waits for the server, in all its calls and pauses
_MARGIN_SECONDS = 2  # a timer can fire late, and a last decision follows the last call


class Patience(Struct):
    """Counts only calls and pauses, so that a slow machine is not mistaken for an outage."""

    waited: float = 0

    @property
    def seconds_left(self) -> float:
        return max(0, STEP_SECONDS - _MARGIN_SECONDS - self.waited)

    @contextmanager
    def waiting(self) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            self.waited += time.monotonic() - began

    def pause(self, seconds: float) -> None:
        with self.waiting():
            time.sleep(seconds)
