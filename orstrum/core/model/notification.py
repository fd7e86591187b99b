"""News for a user who is not watching the terminal."""

from dataclasses import dataclass

from orstrum.core.model.enums import StrEnum


class NotificationType(StrEnum):
    STOP = "stop"
    PAUSE = "pause"
    WAKE = "wake"
    WRAP_UP = "wrap_up"
    FAULT = "fault"


@dataclass(frozen=True)
class Notification:
    """`notify.command` reads these fields, by name, on its standard input."""

    type: NotificationType
    session: str
    project: str
    message: str
