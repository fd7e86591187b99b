"""News for a user who is not watching the terminal."""

from msgspec import Struct

from orstrum.core.model.enums import StrEnum


class NotificationType(StrEnum):
    STOP = "stop"
    PAUSE = "pause"
    WAKE = "wake"
    WRAP_UP = "wrap_up"
    FAULT = "fault"


class Notification(Struct, frozen=True):
    """`notify.command` reads these fields, by name, on its standard input."""

    type: NotificationType
    session: str
    project: str
    message: str
