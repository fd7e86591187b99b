"""Where Claude Code keeps its settings and its transcripts."""

import os
import re

from orstrum.hosts.common import folders
from orstrum.hosts.common.folders import Unreadable
from orstrum.invocation import Invocation

XCODE = "Library/Developer/Xcode/CodingAssistant/ClaudeAgentConfig"
# Claude Desktop gives each Cowork session a config directory, some levels below one of these.
COWORK = ("Library/Application Support/Claude", ".config/Claude")
COWORK_DEPTH = 5
JOURNALS = folders.packed_or_not("/journal.jsonl")  # of workflows, which are no transcripts


def config_dir(caller: Invocation) -> str:
    return caller.absolute(caller.get("CLAUDE_CONFIG_DIR") or caller.expand("~/.claude"))


def other_config_dirs(caller: Invocation, unreadable: Unreadable) -> list[str]:
    found = [os.path.join(caller.home, ".config/claude"), os.path.join(caller.home, XCODE)]
    if os.path.isabs(xdg := caller.get("XDG_CONFIG_HOME")):
        found.append(os.path.join(xdg, "claude"))
    for desktop in COWORK:
        sessions = os.path.join(caller.home, desktop, "local-agent-mode-sessions")
        found += _config_dirs_below(sessions, COWORK_DEPTH, unreadable)
    return found


def find(config_dir: str, unreadable: Unreadable) -> list[str]:
    return _below(os.path.join(config_dir, "projects"), unreadable)


def is_kept_for(transcript: str, directory: str) -> bool:
    """Whether a transcript lies among those of the sessions that belong to this directory."""
    return os.path.basename(os.path.dirname(transcript)) == re.sub(r"[^A-Za-z0-9]", "-", directory)


def of_session(path: str) -> list[str]:
    return [path, *_below(_subagents(path), {})]


def of_agent(main: str, agent: str) -> str:
    """A subagent's own transcript, or where to expect it."""
    file = f"agent-{agent}.jsonl"
    usual = os.path.join(_subagents(main), file)
    beside = os.path.join(os.path.dirname(main), file)
    for path in (usual, beside):
        if os.path.exists(path):
            return path
    for path in _below(_subagents(main), {}):  # in a workflow's folder, or compressed
        if os.path.basename(folders.plain_name(path)) == file:
            return path
    return usual


def _subagents(main: str) -> str:
    return os.path.join(folders.plain_name(main).removesuffix(".jsonl"), "subagents")


def _below(folder: str, unreadable: Unreadable) -> list[str]:
    found = folders.transcripts_below(folder, unreadable)
    return [path for path in found if not path.endswith(JOURNALS)]


def _config_dirs_below(folder: str, depth: int, unreadable: Unreadable) -> list[str]:
    """The search stops at each config directory, since the user's own files lie beside it."""
    own = os.path.join(folder, ".claude")
    if os.path.isdir(os.path.join(own, "projects")):
        return [own]
    if depth == 0:
        return []
    return [
        found
        for subfolder in folders.subfolders(folder, unreadable)
        for found in _config_dirs_below(subfolder, depth - 1, unreadable)
    ]
