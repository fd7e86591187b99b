"""Telling which lines of a Claude Code transcript belong to one response.

A response has a line for each block of its content, and each line repeats the message's id and
the usage as known so far. Behind a gateway neither is sure: one id may serve for every response,
a request id may be missing, and the first line may hold only an estimate of the prompt.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from orstrum.core.model.request import Request

PLACEHOLDER_OUTPUT = 1  # the most that a line claims before its response has been counted


class Between(IntEnum):
    """The most telling thing that has been written since a response's latest line."""

    NOTHING = 0
    RESULT = 1
    PROMPT = 2


@dataclass(slots=True)
class Response:
    """A response as its latest line shows it. This much is remembered between reads."""

    id: str
    request_id: str
    at: float  # of its first line
    prompt: list[int]  # the fresh, read and written tokens
    output: int
    stopped: bool  # the line gives a reason for the response's end
    id_reused: bool = False
    between: int = Between.NOTHING

    @classmethod
    def of_line(cls, request: Request, request_id: str, stopped: bool) -> "Response":
        prompt = [request.input, request.cache_read, request.cache_write]
        return cls(request.id, request_id, request.at, prompt, request.output, stopped)

    def is_continued_by(self, line: "Response") -> bool:
        if line.id != self.id:
            return False
        if (line.prompt, line.output) == (self.prompt, self.output) and line.at <= self.at:
            return True  # the same line, written again
        if line.request_id and self.request_id and line.request_id != self.request_id:
            return False
        if line.prompt == self.prompt:
            return bool(self.request_id) or self.between != Between.PROMPT
        if self.stopped and self.output:
            return False  # its counts were final, so other counts are another response's
        if self.request_id or self.between == Between.NOTHING:
            return True
        # A call can be answered while the response that made it is still being written.
        completes = line.stopped or line.output > PLACEHOLDER_OUTPUT
        return self.between == Between.RESULT and self.output <= PLACEHOLDER_OUTPUT and completes

    def remembered(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}
