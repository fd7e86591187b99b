"""Which files a git command puts back to another version."""

import re
from collections.abc import Sequence

from orstrum.core.shell.programs import operands

_NEW_BRANCH = {"-b", "-B", "-c", "-C", "--orphan"}
_VALUED = {*_NEW_BRANCH, "-s", "--source", "-m", "--message", "-e", "--exclude"}
# `git checkout x` may name a branch or a file. Only a file is likely to look like this.
_PATH = re.compile(r"^\.|\.[A-Za-z]\w*$|/$|\*")
_TRIAL_OF_CLEAN = re.compile(r"--dry-run|-[dfxX]*n[dfxX]*")


def restored(words: Sequence[str]) -> list[str]:
    """The restored files. `words` start at git's verb, and `*` stands for unnamed files."""
    named = operands(words, _VALUED)
    after_dashes = list(words[words.index("--") + 1 :]) if "--" in words else []
    match words[0]:
        case "checkout" | "switch" if not named and _NEW_BRANCH.intersection(words):
            return []  # the new branch starts from the files as they are
        case "checkout":
            return after_dashes or _checked_out(named)
        case "restore" if not _restores_only_index(words):
            return named
        case "clean" if not any(map(_TRIAL_OF_CLEAN.fullmatch, words)):
            return named or ["*"]
        case "stash":
            return after_dashes or _stashed(named)
        case "switch" | "bisect":
            return ["*"]
        case "reset" if "--hard" in words:
            return ["*"]
    return []


def _checked_out(named: list[str]) -> list[str]:
    """The first word is a revision, unless it looks like a file."""
    if named and _PATH.search(named[0]):
        return named
    return named[1:] or ["*"]


def _stashed(named: list[str]) -> list[str]:
    match named:
        case ["drop" | "clear", *_]:
            return []
        case ["push", *files] if files:
            return files
    return ["*"]


def _restores_only_index(words: Sequence[str]) -> bool:
    given = set(words)
    return bool(given & {"--staged", "-S"}) and not given & {"--worktree", "-W"}
