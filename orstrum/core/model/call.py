"""A tool call in no host's words, and what a rule can find in one."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from orstrum.core.model.command import Command

# read: only looks (files, searches, the web). wait: asks after a background job.
# edit: changes files through the host's own tools. agent: starts a subagent.
# handback: a subagent's report. note: to-do lists, plans and questions to the user.
CallKind = Literal["shell", "read", "wait", "edit", "agent", "handback", "note", "other"]


class Change(Struct, frozen=True):
    """What an edit call does to one file: the passage before, and the passage after."""

    path: str
    old: str | None  # None where the call replaces or creates the whole file
    new: str | None  # None where the call deletes the file


class Call(Struct):
    """One tool call. The host's adapter fills it in, and the rules only read it."""

    id: str
    tool: str  # the host's name for the tool
    kind: CallKind
    arguments: str  # equal for two calls exactly when they ask the same
    command: str = ""
    paths: Sequence[str] = ()  # the files or folders that a file tool aims at
    changes: Sequence[Change] = ()
    subagent: str = ""  # the subagent that the call sends back to work, or that it has started
    model: str = ""  # the model that the call asks a new subagent to use

    # The rest is set once the call has run.
    output: str = ""  # as the model sees it, less the host's own wrapping
    failed: bool = False
    refused: bool = False  # a hook or the user kept the call from running
    forbidden: bool = False  # it was refused by a standing rule, and not by a person or by Orstrum
    created: bool = False  # the host says that the edit made a new file
    size: int = 0  # bytes of output, before any cut where the host reveals that
    cut: bool = False  # the host shortened the output before the model saw it

    parsed: tuple[Command, ...] | None = None  # where `shell.commands` keeps its answer
