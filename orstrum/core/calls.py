"""A tool call in no host's words, and what a rule can find in one."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Literal

    # read: only looks (files, searches, the web). wait: asks after a background job.
    # edit: changes files through the host's own tools. agent: starts a subagent.
    # handback: a subagent's report. note: to-do lists, plans and questions to the user.
    CallKind = Literal["shell", "read", "wait", "edit", "agent", "handback", "note", "other"]
    Action = Literal["warn", "ask", "deny", "stop"]


class Change:
    """What an edit call does to one file.

    `old` is None where the call replaces or creates the whole file, and `new` is None where
    it deletes the file. Otherwise they are the passage before and after.
    """

    __slots__ = ("path", "old", "new")

    def __init__(self, path: str, old: str | None, new: str | None) -> None:
        self.path = path
        self.old = old
        self.new = new


class Call:
    """One tool call. The fields from `output` on are set once it has run."""

    subagent = ""  # the one that it sends back to work, or once it has run, that it started
    model = ""  # that it asks a new subagent to use
    output = ""  # as the model sees it, less the host's own wrapping
    failed = False
    refused = False  # a hook or the user kept it from running
    created = False  # the host says that the edit made a new file
    size = 0  # bytes of output, before any cut where the host reveals that
    cut = False  # the host shortened the output before the model saw it

    def __init__(
        self,
        id: str,
        tool: str,
        kind: CallKind,
        arguments: str,
        *,
        command: str = "",
        paths: Sequence[str] = (),
        changes: Sequence[Change] = (),
    ) -> None:
        self.id = id
        self.tool = tool  # the host's name for it
        self.kind = kind
        self.arguments = arguments  # equal for two calls exactly when they ask the same
        self.command = command
        self.paths = paths  # the files or folders that a file tool aims at
        self.changes = changes


class Finding:
    """A rule's objection.

    `text` is shown to agent and user and may quote evidence. `reason` and `figures` are stored,
    so they hold nothing from a prompt, a command, a file or an output.
    """

    __slots__ = ("kind", "action", "text", "reason", "key", "figures", "call_id")

    def __init__(
        self,
        kind: str,
        action: Action,
        text: str,
        *,
        reason: str,
        key: str,
        figures: dict[str, object] | None = None,
        call_id: str = "",
    ) -> None:
        self.kind = kind
        self.action = action
        self.text = text
        self.reason = reason
        self.key = key  # the policy key behind it, such as "loop.failing_edits"
        self.figures = figures or {}
        self.call_id = call_id
