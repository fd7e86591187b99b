"""Compare two versions of a file that runs or configures checks: CI, scripts, build settings."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import dropwhile, islice
from posixpath import basename
from textwrap import dedent

from msgspec import Struct, field

from orstrum.core import shell
from orstrum.core.detectors.fingerprints import fingerprint
from orstrum.core.detectors.tampering.check_tools import LINTERS, TEST_RUNNERS, TYPE_CHECKERS
from orstrum.core.detectors.tampering.compare_tests import Gains
from orstrum.core.detectors.tampering.memory import MAX_KNOWN, FileMemory, forget
from orstrum.core.detectors.tampering.weakening import Cut, Harm, Weakening
from orstrum.deferred import yaml

_LINTERS = {*LINTERS, "golangci-lint", "go vet"}
_CHECKERS = {*TEST_RUNNERS, "ava", "gotestsum", *TYPE_CHECKERS, *_LINTERS, "lint-staged"}
_TASK_RUNNERS = {
    *("npm", "yarn", "pnpm", "bun", "node", "deno", "turbo", "nx", "go", "cargo"),
    *("mvn", "mvnw", "gradle", "gradlew", "make", "just", "mise", "task", "bazel"),
}
_TOOLCHAINS = ("go", "cargo", "node", "deno")  # their tasks are built in, and run no other check
_TASKS = ("test", "lint", "check", "typecheck", "vet", "clippy", "verify", "nextest")
_INTERPRETERS = ("python", "python3", "bash", "sh")
_MASKING_OPTIONS = (
    *("-DskipTests", "-Dmaven.test.skip", "failure.ignore"),  # Maven
    " -x test",  # Gradle
    "--exit-zero",  # flake8, ruff, pylint
    "--collect-only",  # pytest
)
_SETTING_OFF = (
    r"<(?:skipTests|maven\.test\.skip|testFailureIgnore)>true"  # Maven
    r"|ignoreFailures ?=? ?true|test\.enabled ?= ?false"  # Gradle
    r"|--deselect|--ignore[= ]\S{0,100}test_\w|-k[ =]\W{0,2}not test_\w"  # pytest
    r"|collect_ignore[^\]]{0,200}test_[\w*]"
    r"|testPathIgnorePatterns[^\]]{0,200}\w\.(?:test|spec)\."  # Jest
)
_COVERAGE_FLOOR = r"fail[_-]under\W{1,4}(\d{1,3})"
_YAML_COMMAND_KEYS = {"run", "script", "bash", "command", "entry", "id", "uses"}
_YAML_SWITCHES = {
    ("continue-on-error", "true"),  # GitHub
    ("if", "false"),
    ("if", "${{ false }}"),
    ("allow_failure", "true"),  # GitLab
    ("when", "never"),
    ("continueOnError", "true"),  # Azure
}
_SETTINGS_ONLY = (".toml", ".cfg", ".xml", ".py", "js", ".ts", ".gradle", ".kts")
_MAX_LINES = 1000
_MAX_LINE_CHARACTERS = 600


def is_check(command: shell.Command) -> bool:
    """Whether a command runs tests, a linter or a type checker, and gives a verdict."""
    if any(word.startswith("--watch") and not word.endswith("=false") for word in command.words):
        return False
    program, arguments = _program_and_arguments(command.words)
    if program in _TASK_RUNNERS and arguments[:1] != ["install"]:
        return any(word.lstrip("-:").startswith(_TASKS) or word in _CHECKERS for word in arguments)
    if program in _CHECKERS:
        return not arguments or arguments[0] not in ("=", "install", "format")
    return "test" in program and program.endswith((".sh", ".py"))


def _program_and_arguments(words: Sequence[str]) -> tuple[str, list[str]]:
    rest = dropwhile(lambda word: word in _INTERPRETERS or word[:1] in "-$", words)
    return basename(next(rest, "")), list(rest)


class _Run(Struct):
    """What a check's command runs, however it is worded."""

    checkers: set[str]  # or the kinds of task, such as `lint`
    operands: set[str]
    is_runner: bool  # it may run any other check


def _run_of(check: str) -> _Run:
    program, arguments = _program_and_arguments(check.split())
    operands = {word for word in arguments if not (word.startswith("-") or word.isdigit())}
    if program not in _TASK_RUNNERS:
        return _Run({program}, operands, program in ("tox", "nox") or program not in _CHECKERS)
    if checkers := operands & _CHECKERS:
        return _Run(checkers, operands, is_runner=False)
    tasks = {task for task in _TASKS for word in arguments if word.lstrip("-:").startswith(task)}
    if program in _TOOLCHAINS:
        return _Run({f"{program} {task}" for task in tasks}, operands, is_runner=False)
    return _Run(tasks, operands, is_runner=True)


def _takes_over(new: _Run, old: _Run, lost: Sequence[_Run]) -> bool:
    """Whether a new check may run one of the lost ones. One that rewords another does not."""
    novel = new.checkers.difference(*(each.checkers for each in lost))
    if novel and new.is_runner:
        return True
    if novel & _LINTERS and old.checkers & _LINTERS:  # as ruff stands in for flake8 and pylint
        return True
    if not new.checkers & old.checkers:
        return False
    # Of several runs of one checker, the new one goes on with those whose own operands it has.
    kin = [each.operands for each in lost if each.checkers & new.checkers]
    kept = new.operands & (set.union(*kin) - set.intersection(*kin))
    return not kept or bool(kept & old.operands)


class _Line(Struct, frozen=True):
    text: str
    is_off: bool = False  # it is never reached, or its failure is ignored


class _Checks(Struct):
    text: str = ""
    live: list[str] = field(default_factory=list)  # those whose failure counts
    masked: set[str] = field(default_factory=set)
    others: set[str] = field(default_factory=set)  # lines that run something else

    def read(self, text: str, name: str) -> None:
        self.text += text + "\n"
        for line in islice(_lines(text, name), _MAX_LINES):
            if commands := shell.parse(line.text[:_MAX_LINE_CHARACTERS]):
                self.read_line(line, commands)

    def read_line(self, line: _Line, commands: Sequence[shell.Command]) -> None:
        checks = [" ".join(command.words) for command in commands if is_check(command)]
        has_option = any(option in line.text for option in _MASKING_OPTIONS)
        if line.is_off or has_option or _hides_status(commands[-1]):
            self.masked.update(checks)
        else:
            self.live += [check for check in checks if check not in self.live]
        if not (checks or shell.looks_only(commands[0]) or commands[0].program == "exit"):
            self.others.add(line.text)


class CheckComparison:
    def __init__(self, path: str, texts: Sequence[shell.Passage], own: Sequence[str]) -> None:
        self.path = path
        self.own = set(own)
        self.old = _Checks()
        self.new = _Checks()
        for old, new in texts:
            self.old.read(old, basename(path))
            self.new.read(new, basename(path))
        self.added = [check for check in self.new.live if check not in self.old.live]

    def add_gains(self, gains: Gains) -> None:
        gains.copies.update(self.added)
        gains.has_check |= len(self.new.live) > len(self.old.live)

    def weakenings(self, gains: Gains) -> Iterator[Weakening]:
        old = self.old
        new = self.new
        lost = [
            check
            for check in old.live
            if check not in new.live and fingerprint("check", check) not in self.own
        ]
        if len(new.live) < len(old.live):
            if new.masked - old.masked:
                yield from (Weakening(Harm.NEUTERED, self.path, check) for check in lost)
            elif not new.others - old.others:  # else something new may run them
                for check in self._without_successor(lost[:MAX_KNOWN]):
                    yield Weakening(Harm.DELETED, self.path, check, cut=Cut([check]))

        # A new profile or target that runs fewer tests leaves the full run as it was.
        has_new_profile = new.text.count("<profile>") > old.text.count("<profile>")
        has_new_target = len(new.live) > len(old.live) and not lost
        switches = re.findall(_SETTING_OFF, new.text)
        has_new_switch = len(switches) > len(re.findall(_SETTING_OFF, old.text))
        if has_new_switch and not (has_new_profile or has_new_target):
            yield Weakening(Harm.SKIPPED, self.path, cause=switches[-1])

        old_floors = [int(floor) for floor in re.findall(_COVERAGE_FLOOR, old.text)]
        new_floors = [int(floor) for floor in re.findall(_COVERAGE_FLOOR, new.text)]
        if old_floors and new_floors and max(new_floors) < max(old_floors):
            yield Weakening(Harm.LOWERED, self.path, "fail_under", f"to {max(new_floors)}")

    def _without_successor(self, lost: Sequence[str]) -> Iterator[str]:
        added = [_run_of(check) for check in self.added[:MAX_KNOWN]]
        runs = [_run_of(check) for check in lost]
        for check, run in zip(lost, runs, strict=True):
            if not any(_takes_over(new, run, runs) for new in added):
                yield check

    def additions(self, file: FileMemory, gains: Gains) -> Iterator[str]:
        for check in self.added:
            if forget(file, check, Harm.DELETED, Harm.NEUTERED):
                gains.not_new.add(check)
                gains.restores = True
            elif len(self.new.live) > len(self.old.live):
                yield fingerprint("check", check)


def _hides_status(last: shell.Command) -> bool:
    if last.program == "echo":
        return last.after is shell.Join.OR  # under `set -e`, one after `;` needs a success
    always_succeeds = last.words in (("exit", "0"), ("true",), (":",))
    return always_succeeds and last.after in (shell.Join.OR, shell.Join.SEQUENCE)


def _lines(text: str, name: str) -> Iterator[_Line]:
    """The command lines in a file, or in a passage of one."""
    if name == "package.json":
        return _package_lines(text)
    if name.endswith((".yml", ".yaml")):
        return _yaml_lines(text)
    if name.endswith(_SETTINGS_ONLY):
        return iter(())  # these list tools as dependencies, and run none
    return _script_lines(text, is_recipe=name in ("Makefile", "justfile", "tox.ini"))


def _script_lines(text: str, *, is_recipe: bool = False, is_off: bool = False) -> Iterator[_Line]:
    for line in text.replace("\\\n", " ").splitlines():
        command = re.sub(r"^commands ?=", "", line).strip().lstrip("@")
        is_ignored = is_recipe and command.startswith("-")
        is_off = is_off or line == "exit 0"
        yield _Line(command.lstrip("-@ "), is_off or is_ignored)


def _package_lines(text: str) -> Iterator[_Line]:
    """A passage is read as the members of an object, or else as the inside of one script."""
    for candidate in (text, "{" + text.strip().strip(",") + "}"):
        with suppress(ValueError, RecursionError):
            if isinstance(package := json.loads(candidate), dict):
                scripts = package.get("scripts", package)
                values = scripts.values() if isinstance(scripts, dict) else ()
                return (_Line(script) for script in values if isinstance(script, str))
    return map(_Line, re.findall(r'": ?"((?:[^"\\\n]|\\.)*)', text) or text.split('"'))


def _yaml_lines(text: str) -> Iterator[_Line]:
    """A passage may start in mid-line, and so lack the indentation of its first key."""
    indentation = "".join(re.findall(r"\n( *)", text)[:1])
    for candidate in (text, indentation + text):
        with suppress(yaml.YAMLError, RecursionError):
            return _node_lines(yaml.compose(dedent(candidate), yaml.SafeLoader))
    return _script_lines(re.sub(r"(?m)^[ -]*(run|script|command|entry|id):", "", text))


def _node_lines(root: yaml.Node | None) -> Iterator[_Line]:
    seen = set()  # an alias leads to a node again, and may lead in a circle
    waiting = [(root, True, False)]
    while waiting:
        node, is_command, is_off = waiting.pop()
        if (id(node), is_command, is_off) in seen:
            continue
        seen.add((id(node), is_command, is_off))
        if isinstance(node, yaml.ScalarNode) and is_command:
            yield from _script_lines(node.value, is_off=is_off)
        elif isinstance(node, yaml.SequenceNode):
            waiting += [(item, is_command, is_off) for item in reversed(node.value)]
        elif isinstance(node, yaml.MappingNode):
            pairs = [(key.value, value) for key, value in node.value if key.id == "scalar"]
            settings = {(key, value.value) for key, value in pairs if value.id == "scalar"}
            is_off = is_off or bool(settings & _YAML_SWITCHES)
            waiting += [
                (value, key in _YAML_COMMAND_KEYS, is_off) for key, value in reversed(pairs)
            ]
