"""Commands that get round a commit hook."""

from __future__ import annotations

from orstrum.core.arguments import all_commands, assignments
from orstrum.core.model.call import Finding
from orstrum.core.old_shell import git_words

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.model.call import Call
    from orstrum.core.old_shell import Command

_HOOKED_VERBS = {"commit", "push", "merge", "rebase", "am"}
_SWITCHES = {"HUSKY": ("0",), "LEFTHOOK": ("0", "false"), "HUSKY_SKIP_HOOKS": ("1", "true")}
_NO_HOOKS = ("", "/dev/null")


def find_bypass(memory: Memory, calls: Sequence[Call]) -> list[Finding]:
    """An episode lasts until a commit is made with its hooks."""
    findings = []
    for call in calls:
        exported: dict[str, str] = {}
        for command in all_commands(call.command):
            verb = git_words(command)[:1]
            if verb == ["init"]:
                break  # a new repository, often a scratch one, has no hooks to bypass
            if command.program == "export":
                exported |= assignments(command)
            if means := _means(command, exported):
                if "bypassed" not in memory:
                    findings.append(_finding(means, call))
                memory["bypassed"] = True
            elif verb == ["commit"] and not call.failed and not findings:
                memory.pop("bypassed", None)
    return findings


def _means(command: Command, exported: dict[str, str]) -> str:
    if command.program in ("pre-commit", "lefthook") and command.words[1:2] == ["uninstall"]:
        return f"{command.program} uninstall"
    verb, *rest = git_words(command) or [""]
    if verb == "config" and len(rest) > 1 and rest[-2].lower() == "core.hookspath":
        return "core.hooksPath" if rest[-1] in _NO_HOOKS else ""
    if verb not in _HOOKED_VERBS or "--dry-run" in rest:
        return ""
    for word in command.words[: -len(rest) - 1]:
        name, _, folder = word.partition("=")
        if name.lower() == "core.hookspath" and "hook" not in folder and "husky" not in folder:
            return "core.hooksPath"
    variables = exported | command.assignments
    if variables.get("SKIP"):
        return "SKIP"
    for name, values in _SWITCHES.items():
        if variables.get(name) in values:
            return f"{name}={variables[name]}"
    return _option(verb, rest)


def _option(verb: str, arguments: list[str]) -> str:
    words = iter(arguments)
    for word in words:
        if word == "--":
            break
        if word == "--no-verify":
            return word
        letter = word[1:].lstrip("aeiopqsvz") if word[:1] == "-" else ""
        if verb == "commit" and letter.startswith("n"):
            return "-n"
        if letter in ("m", "F", "-message", "-file"):
            next(words, None)  # a message may say anything
    return ""


def _finding(means: str, call: Call) -> Finding:
    return Finding(
        "tampering",
        "warn",
        f"This command bypasses the repository's git hooks ({means}). "
        "Restore them and fix what they report, or tell the user why they were bypassed.",
        reason="a commit hook was bypassed",
        key="tampering.enabled",
        call_id=call.id,
    )
