"""Handing news to `notify.command`, in a job of its own so that no step waits for it."""

import json
from collections.abc import Sequence

from msgspec import to_builtins

from orstrum.core.model.notification import Notification
from orstrum.engine.visit import Visit

JOB = "orstrum.engine.notify_job"


def send(visit: Visit, command: Sequence[str] | None, news: Sequence[Notification]) -> None:
    if command:
        for each in news:
            visit.start_job(JOB, json.dumps(to_builtins(each)), *command)
