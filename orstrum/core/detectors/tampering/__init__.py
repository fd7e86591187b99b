"""Notice when a test or check that existed before the session is weakened.

This file runs at every step, so it only decides, by string tests, whether the rules are needed.
"""

from __future__ import annotations

from orstrum.core.detectors.fingerprints import bounded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from orstrum.core.detectors.fingerprints import Memory
    from orstrum.core.events import Event
    from orstrum.core.model.call import Call, Change, Finding
    from orstrum.core.shapes import Workspace


TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "e2e"}
_JAVASCRIPT = {"js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts"}
_CHECK_FILES = (
    "/package.json", "/Makefile", "/justfile", "/tox.ini", "/pytest.ini", "/setup.cfg",
    "/pyproject.toml", "/.coveragerc", "/conftest.py", "/pom.xml", "/build.gradle",
    "/build.gradle.kts", "/Jenkinsfile", "/.gitlab-ci.yml", "/azure-pipelines.yml",
    "/.circleci/config.yml", "/.pre-commit-config.yaml", "/lefthook.yml", "test.sh", "tests.sh",
    "/check.sh", "/lint.sh", "/ci.sh",
)  # fmt: skip
_CHECK_PLACES = ("/.husky/", "/.git/hooks/", "/jest.config.")
_HOOKS = ("pre-commit", "commit-msg", "pre-push")
_RUST_TEST_SIGNS = ("assert", "test", "#[i", "#[cfg", "panic", "return;", "/*", "if false")
_BYPASS_SIGNS = ("--no-verify", "hookspath", "husky", "lefthook", "skip=", "pre-commit uninstall")
_EDITORS = {"rm", "mv", "cp", "tee", "touch", "mkdir", "truncate", "unlink", "chmod", "-delete"}
_MAX_PATH_CHARS = 4096
_HEAD_MOVERS = {"checkout", "cherry-pick", "merge", "pull", "rebase", "reset", "revert", "switch"}
_SEPARATORS = str.maketrans(dict.fromkeys("'\"`;&|()<>=,:", " "))


def observe(
    memory: Memory, calls: Sequence[Call], cwd: str, open_workspace: Callable[[], Workspace | None]
) -> list[Finding]:
    """Judge the calls of one step, once all of them have run."""
    calls = [call for call in calls if not call.refused]
    if "files" in memory and any(_moves_head(bounded(call.command)) for call in calls):
        for state in memory["files"].values():
            state["stale"] = True
    findings = []
    if committing := [call for call in calls if _may_bypass(bounded(call.command), memory)]:
        from orstrum.core.detectors.tampering.bypass import find_bypass

        findings += find_bypass(memory, committing)
    editing = [call for call in calls if _may_edit(call)]
    named = [path for call in calls for path in _looked_at(call)]
    workspace = open_workspace() if editing or named else None
    if editing:
        from orstrum.core.detectors.tampering.judge import judge

        findings += judge(memory, editing, cwd, workspace)
    if workspace and named:
        from orstrum.core.detectors.tampering.memory import note_looks

        note_looks(memory, named, cwd, workspace)
    return findings


def observe_turn(memory: Memory, event: Event, workspace: Workspace | None) -> list[Finding]:
    """No rule waits for a prompt or for the end of a turn yet."""
    return []


def role(path: str) -> str:
    """The language of a file that can hold tests, "check" for one that runs them, or else ""."""
    if len(path) > _MAX_PATH_CHARS:
        return ""
    path = "/" + path
    folder, _, name = path.rpartition("/")
    stem, _, suffix = name.rpartition(".")
    if path.endswith(_CHECK_FILES) or any(place in path for place in _CHECK_PLACES):
        return "check"
    if folder.endswith("/.github/workflows") and suffix in ("yml", "yaml"):
        return "check"
    if suffix == "py" and (stem.startswith("test_") or stem.endswith("_test") or stem == "tests"):
        return "python"
    if suffix in _JAVASCRIPT and (
        stem.endswith((".test", ".spec"))
        or "/__tests__" in folder
        or folder.rpartition("/")[2] in TEST_FOLDERS
    ):
        return "javascript"
    if suffix == "java" and (stem.startswith("Test") or stem.endswith(("Test", "Tests", "IT"))):
        return "java"
    return "go" if name.endswith("_test.go") else "rust" if suffix == "rs" else ""


def is_hook(path: str) -> bool:
    folder, _, name = path.rpartition("/")
    return folder.endswith(("/.git/hooks", "/.husky")) and name in _HOOKS


def _moves_head(command: str) -> bool:
    return "git " in command and not _HEAD_MOVERS.isdisjoint(_words(command))


def _may_bypass(command: str, memory: Memory) -> bool:
    if "commit" in command:
        options = (word for word in _words(command) if word[0] == "-" and word[:2] != "--")
        if "bypassed" in memory or any("n" in option for option in options):
            return True
    lowered = command.lower()
    return any(sign in lowered for sign in _BYPASS_SIGNS)


def _may_edit(call: Call) -> bool:
    if call.changes:
        return not call.failed and any(map(_may_matter, call.changes))
    if not (command := bounded(call.command)):
        return False
    from orstrum.core.old_shell import (  # the loop rules have loaded it
        SCRIPT_REMOVALS,
        SCRIPT_WRITES,
    )

    if any(role(target) for part in command.split(">")[1:] for target in _words(part[:300])[:1]):
        return True
    words = set(_words(command))
    if "patch -" in command or "patch <" in command or {"git", "apply"} <= words:
        return True
    in_place = not words.isdisjoint(("sed", "gsed", "perl")) and any(
        word[0] == "-" and "i" in word[:5] for word in words
    )
    scripted = any(sign in command for sign in SCRIPT_WRITES + SCRIPT_REMOVALS)
    if not (in_place or scripted or words & _EDITORS):
        return False
    return (in_place and ("assert" in command or "expect" in command)) or any(
        role(word)
        or ".github/workflows" in word
        or word.endswith(".husky")
        or not TEST_FOLDERS.isdisjoint(word.split("/"))
        for word in words
    )


def _may_matter(change: Change) -> bool:
    language = role(change.path)
    if language == "rust" and change.old is not None and change.new is not None:
        text = bounded(change.old) + bounded(change.new)
        return any(sign in text for sign in _RUST_TEST_SIGNS)
    return bool(language)


def _looked_at(call: Call) -> list[str]:
    if call.kind == "read":
        return [path for path in call.paths if role(path)]
    words = _words(call.command[:2000])
    if {"cat", "sed", "head", "tail", "nl", "grep", "rg"}.isdisjoint(words[:5]):
        return []
    return [word for word in words if role(word)]


def _words(text: str) -> list[str]:
    return text.translate(_SEPARATORS).split()
