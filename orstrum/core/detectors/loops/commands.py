"""What a shell command line is for: to look, to wait, to edit or to check."""

from __future__ import annotations

from orstrum.core import old_shell as shell
from orstrum.core.detectors.fingerprints import mark
from orstrum.core.detectors.loops.step import LOGS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.detectors.loops.step import Step

_SLEEPS = {"sleep", "Start-Sleep", "wait", "watch"}
_STATUS = {
    *("dig", "jobs", "journalctl", "lsof", "nc", "netstat", "nslookup", "nvidia-smi", "pg_isready"),
    *("pgrep", "ping", "ps", "sacct", "squeue", "ss"),
}
_JOB_RUNNERS = {
    *("docker", "docker-compose", "gcloud", "gh", "glab", "helm", "kubectl", "podman"),
    *("systemctl", "tmux"),
}
_STATUS_WORDS = {
    *("capture-pane", "checks", "describe", "get", "info", "inspect", "is-active", "list", "logs"),
    *("status", "view", "wait", "watch", *_STATUS),
}
_KNOCKS = {"curl", "mongosh", "mysql", "mysqladmin", "psql", "redis-cli", "ssh", "wget"}
_SEARCHES = {"egrep", "grep", "rg"}
_VIEWERS = {"cat", "git", "head", "nl", "sed", "tail", *_SEARCHES}
_TEXT_SOURCES = {"", "awk", "cat", "echo", "head", "printf", "sed", "tail"}
_HOUSEKEEPING = {
    *(".", "break", "chmod", "exit", "export", "kill", "ln", "mkdir", "pkill", "rm", "set"),
    *("source", "tee", "touch", "unset"),
}
_SCRIPT_RUNNERS = (*shell.INTERPRETERS, "bash", "sh", "tsx", "Rscript")


def read_command(step: Step, text: str) -> None:
    """Set the fields of a step that its command line decides."""
    commands = shell.parse(text)
    step.reads = step.knocks = True
    step.detaches = text.rstrip().endswith("&")
    folder, check_at = "", len(commands)
    for at, command in enumerate(commands):
        program = command.program
        step.detaches |= command.after == "&" or (program in _JOB_RUNNERS and "-d" in command.words)
        if program in _SLEEPS:
            step.sleeps = True
        elif _asks_status(command):
            step.polls = True
        elif shell.looks_only(command):
            folder = command.words[-1] if program == "cd" else folder
            if command.after != "|" and command.words:
                step.target = command.words[-1]
        else:
            formats_answer = command.after == "|" and not step.reads
            step.knocks &= program in _KNOCKS or formats_answer
            step.reads = False
            if not _read_edit(step, command) and program not in _HOUSEKEEPING:
                _read_check(step, command)
                check_at = at
    step.polls = step.sleeps or (step.polls and step.knocks)
    if not step.reads:
        step.target = folder
    if step.check:
        _read_sequel(step, *commands[check_at:])


def _read_sequel(step: Step, check: shell.Command, *later: shell.Command) -> None:
    """Note how the commands after the check hide its exit status."""
    hiding = [command for command in later if command.after != "&&"]
    if not hiding:
        return
    step.piped = hiding[0].after == "|"
    step.filtered = step.piped and later[-1].after == "|" and later[-1].program in _SEARCHES
    # In `fmt; cat a.py`, a line that reads as an error is the file's. In a log, it is the check's.
    shows_file = any(command.program in _VIEWERS and command.after != "|" for command in later)
    step.followed = step.piped or bool(check.writes or check.appends) or not shows_file


def _asks_status(command: shell.Command) -> bool:
    program, rest = command.program, command.words[1:]
    if program in _JOB_RUNNERS:
        return not _STATUS_WORDS.isdisjoint(rest[:6])
    if (shell.looks_only(command) or program == "ssh") and any(w.endswith(LOGS) for w in rest):
        return True
    return program in _STATUS


def _read_edit(step: Step, command: shell.Command) -> bool:
    program, words, git = command.program, command.words, shell.git_words(command)
    text = " ".join([*words[1:], command.stdin])
    if shell.edits_in_place(command):
        step.edit(words[-1:], text, "")
    elif program in _TEXT_SOURCES:
        step.edit(command.writes + command.appends, text)
    elif program in ("cp", "mv") or (program == "tee" and not step.check):
        step.edit(words[-1:], text)
    elif program in ("patch", "apply_patch") or git[:1] == ["apply"]:
        step.edit([], text)
    elif _discards(git):
        step.edit([word for word in git[1:] if word[:1] != "-" and "." in word[1:]], "")
        step.reverts = True
    else:
        return False
    return True


def _discards(git: list[str]) -> bool:
    verb = git[0] if git else ""
    return verb in ("bisect", "checkout", "restore", "stash", "switch") or "--hard" in git


def _read_check(step: Step, command: shell.Command) -> None:
    step.check_line = " ".join(command.words)
    text = f"{step.check_line} {command.stdin}"
    if any(write in text for write in shell.SCRIPT_WRITES):
        step.edit([], text)
    step.sleeps |= "sleep " in text or "sleep(" in text  # in `bash -c`, `ssh` or inline code
    step.commits |= shell.git_words(command)[:1] == ["commit"]
    first, second = [*command.words, ""][:2]
    step.check = mark(text)
    step.family = mark(first, second) if second.isalpha() else ""
    step.script = first.startswith("./") or (
        command.program.startswith(_SCRIPT_RUNNERS) and "." in second and second[0] != "-"
    )
