"""Compare two versions of a file that runs or configures checks: CI, scripts, build settings."""

from __future__ import annotations

import re

from orstrum.core.detectors.tampering.weakening import DELETED, NEUTERED, SKIPPED, Weakening, forget
from orstrum.core.old_shell import looks_only, parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from orstrum.core.detectors.tampering.memory import Marks
    from orstrum.core.old_shell import Command

_CHECKERS = {
    "pytest", "unittest", "tox", "nox", "mypy", "pyright", "ruff", "flake8", "pylint", "jest",
    "vitest", "mocha", "ava", "playwright", "eslint", "tsc", "golangci-lint", "staticcheck",
    "gotestsum", "lint-staged",
}  # fmt: skip
_TASK_RUNNERS = {
    "npm", "yarn", "pnpm", "bun", "node", "deno", "go", "cargo", "mvn", "mvnw", "gradle",
    "gradlew", "make", "just",
}  # fmt: skip
_TASKS = ("test", "lint", "check", "typecheck", "vet", "clippy", "verify", "nextest")
_LAUNCHERS = {"python", "python3", "uv", "uvx", "poetry", "coverage", "npx", "run", "bash", "sh"}
_PREFIX = r"(?:- )?(?:(?:run|script|command|entry|id):|commands ?=)? *@?"
_STEP_OFF = (
    r"(?:continue-on-error|allow_failure|continueOnError): true|if: (?:\$\{\{ ?)?false"
    r"|when: never"
)
_SETTING_OFF = (
    r"<(?:skipTests|maven\.test\.skip|testFailureIgnore)>true|ignoreFailures ?=? ?true"
    r"|test\.enabled ?= ?false|--deselect|--ignore[= ]\S{0,100}test_\w"
    r"|-k[ =]\W{0,2}not test_\w"
    r"|collect_ignore[^\]]{0,200}test_[\w*]|testPathIgnorePatterns[^\]]{0,200}\w\.(?:test|spec)\."
)
_FLOOR = r"fail[_-]under\W{1,4}(\d{1,3})"
_MASKING_OPTIONS = (
    "-DskipTests", "-Dmaven.test.skip", "failure.ignore", " -x test", "--exit-zero",
    "--collect-only",
)  # fmt: skip
_MAX_LINE_CHARS = 600
_MAX_SCRIPTS = 1000


class _Checks:
    """The checks that a text runs, apart by whether their failure counts."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.live: dict[str, None] = {}  # in order
        self.masked: dict[str, str] = {}  # each with its line
        self.others: set[str] = set()  # lines that run something else
        for line, off in _lines(text, name):
            self.read(line, off, name)

    def read(self, line: str, off: bool, name: str) -> None:
        line = re.sub("^" + _PREFIX, "", line)
        ignored = name in ("Makefile", "justfile", "tox.ini") and line.startswith("-")
        commands = parse(line.lstrip("-@ "))
        if not commands:
            return
        masked = off or ignored or _hides_status(commands[-1])
        masked = masked or any(option in line for option in _MASKING_OPTIONS)
        checks = [" ".join(each.words) for each in commands if _is_check(each.words)]
        if masked:
            self.masked.update(dict.fromkeys(checks, f"{line} {'true false' * off}"))
        else:
            self.live.update(dict.fromkeys(checks))
        first = commands[0]
        is_setting = first.program.endswith(":") and first.program != "uses:"
        if not (checks or is_setting or looks_only(first) or first.program == "exit"):
            self.others.add(line)


class CheckComparison:
    def __init__(self, name: str, old: str, new: str) -> None:
        self.old, self.new = _Checks(old, name), _Checks(new, name)
        self.added = [check for check in self.new.live if check not in self.old.live]

    def weakenings(self, may_have_moved: bool, own: Marks) -> Iterator[Weakening]:
        old, new = self.old, self.new
        lost = [each for each in old.live if each not in new.live and not own.has("check", each)]
        masks = [line for check, line in new.masked.items() if check not in old.masked]
        for check in lost if len(new.live) < len(old.live) else []:
            if masks:
                yield Weakening(NEUTERED, check, masks[0])
            elif not (may_have_moved or new.others - old.others):
                yield Weakening(DELETED, check, check)
        before, after = (re.findall(_SETTING_OFF, each.text) for each in (old, new))
        # A new profile or target that runs fewer tests leaves the full run as it was.
        optional = new.text.count("<profile>") > old.text.count("<profile>")
        optional = optional or (len(new.live) > len(old.live) and not lost)
        if len(after) > len(before) and not optional:
            yield Weakening(SKIPPED, "", after[-1], after[-1])
        before, after = (re.findall(_FLOOR, each.text) for each in (old, new))
        if before and after and max(map(int, after)) < max(map(int, before)):
            yield Weakening("lowered", "fail_under", "fail_under")

    def remember(self, own: Marks, known: list[str]) -> None:
        for check in self.added:
            restored = forget(known, check, DELETED, NEUTERED)
            if not restored and len(self.new.live) > len(self.old.live):
                own.add("check", check)


def _hides_status(last: Command) -> bool:
    if last.program == "echo":
        return last.after == "||"  # after `;` it is reached only on success, under `set -e`
    return last.words in (["exit", "0"], ["true"], [":"]) and last.after in ("||", ";")


def _is_check(words: list[str]) -> bool:
    if any(word.startswith("--watch") and not word.endswith("=false") for word in words):
        return False  # it never gives a verdict
    at = 0
    while at < len(words) and (words[at] in _LAUNCHERS or words[at].startswith(("-", "$"))):
        at += 1
    program, *rest = words[at:] or [""]
    program = program.rpartition("/")[2]
    if program in _TASK_RUNNERS and "install" not in rest[:1]:
        return any(word.lstrip("-:").startswith(_TASKS) or word in _CHECKERS for word in rest)
    if program in _CHECKERS:
        return not rest or rest[0] not in ("=", ">", "install", "format")
    return "test" in program and program.endswith((".sh", ".py"))


def _lines(text: str, name: str) -> Iterator[tuple[str, bool]]:
    """Each line that may be a command, and whether a YAML key or an `exit 0` switches it off."""
    if name == "package.json":
        scripts = re.findall(r'": ?"((?:[^"\\\n]+|\\.)*)', text) or text.split('"')
        yield from ((script[:_MAX_LINE_CHARS], False) for script in scripts[:_MAX_SCRIPTS])
        return
    if name.endswith((".toml", ".cfg", ".xml", ".py", ".js", ".ts", ".gradle", ".kts")):
        return  # these list tools as dependencies, and run none
    lines, parents, off = [""], [0], {-1}
    exits_at = len(text)  # the index from which a script's lines are never reached
    open_nodes = [(-1, 0)]  # indent and index
    for raw in text.splitlines():
        line = raw.strip()[:_MAX_LINE_CHARS]
        if not line or line.startswith("#"):
            continue
        if raw == "exit 0" and (name.endswith(".sh") or "." not in name):
            exits_at = min(exits_at, len(lines))
        indent = len(raw) - len(raw.lstrip())
        # An item of a list is a node of its own, which holds the key on its line and those below.
        is_item = line.startswith("- ") and name.endswith(("yml", "yaml"))
        nodes = [(indent + 1, ""), (indent + 2, line[2:])] if is_item else [(indent, line)]
        for depth, content in nodes:
            while open_nodes[-1][0] >= depth:
                open_nodes.pop()
            parents.append(open_nodes[-1][1])
            open_nodes.append((depth, len(lines)))
            lines.append(content)
        if re.match(_STEP_OFF, lines[-1]):
            off.add(parents[-1])
    for index, line in enumerate(lines):
        if parents[index] in off:
            off.add(index)
        yield line, index in off or index > exits_at
