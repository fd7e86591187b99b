"""The ways in which a report can be split into rows."""

from orstrum.core.model.enums import StrEnum


class Grouping(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"
    PROJECT = "project"
    BRANCH = "branch"
    SESSION = "session"
    HOST = "host"
    MODEL = "model"
    AGENT = "agent"
    TOOL = "tool"
