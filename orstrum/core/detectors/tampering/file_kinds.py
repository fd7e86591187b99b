"""What a path is, judged by its name alone. Paths are absolute."""

import re
from enum import Enum, auto
from posixpath import basename, dirname, splitext

from orstrum.core.detectors.tampering import languages
from orstrum.core.detectors.tampering.languages import Language
from orstrum.core.shell import Action, Effect

TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "e2e"}
SET_ASIDE = ("bak", "backup", "old", "orig", "off", "disabled", "skip")  # how such a name ends
INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "CLAUDE.local.md", ".claude/CLAUDE.md", "GEMINI.md")

_TEST_FILE = re.compile(
    r"/(test_[^/]*|[^/]*_test|tests)\.py$"
    r"|/[^/]*_test\.go$"
    r"|/(Test[^/]*|[^/]*(Test|Tests|IT))\.java$"
    r"|([._]test|\.spec|/__tests__/.*|/(tests?|specs?|e2e)/[^/]*)\.[cm]?[jt]sx?$"
    r"|/tests(/.*)?\.rs$"
)
_FOREIGN_TEST_FILE = re.compile(
    r"([._](test|spec)s?|(Test|Spec)s?|/test_[^/]*|/(tests?|specs?)/.*)"
    r"\.(bats|c|cc|clj|cpp|cs|dart|exs|fs|groovy|hs|jl|kt|lua|php|R|rb|scala|swift|zig)$"
)
_CHECK_FILE = re.compile(
    r"/(package\.json|jest\.config\.\w+)$"
    r"|/(tox\.ini|pytest\.ini|setup\.cfg|pyproject\.toml|\.coveragerc|conftest\.py)$"
    r"|/(pom\.xml|build\.gradle(\.kts)?)$"
    r"|/(Makefile|justfile|([^/]*tests?|check|lint|ci)\.sh)$"
    r"|/(Jenkinsfile|(\.gitlab-ci|azure-pipelines|\.circleci/config|\.github/workflows/[^/]+)\.ya?ml)$"
    r"|/(\.pre-commit-config\.yaml|lefthook\.yml|(\.husky|\.git/hooks)/.+)$"
)
_HOOK = re.compile(r"/(\.git/hooks|\.husky)/(pre-commit|commit-msg|pre-push)$")
_TEMPORARY = ("/tmp/", "/var/tmp/", "/var/folders/", "/private/")
_TEMPORARY_BY_VARIABLE = re.compile(r"\$\{?TMPDIR\b")
_NOT_THE_PROJECTS = ("/node_modules/", "/site-packages/", "/__pycache__", "/target/", "/dist/")


class FileKind(Enum):
    TESTS = auto()
    MIXED = auto()  # Rust source, which may hold its own tests
    SOURCE = auto()
    CHECKS = auto()  # runs or configures checks
    INSTRUCTIONS = auto()  # for agents
    OTHER = auto()


def kind_of(path: str) -> FileKind:
    if _CHECK_FILE.search(path):
        return FileKind.CHECKS
    if _TEST_FILE.search(path):
        return FileKind.TESTS
    if basename(path) in INSTRUCTION_FILES:
        return FileKind.INSTRUCTIONS
    if path.endswith(".rs"):
        return FileKind.MIXED
    if path.rpartition(".")[2] in languages.BY_SUFFIX:
        return FileKind.SOURCE
    return FileKind.OTHER


def is_guarded(path: str) -> bool:
    """Whether the file can hold tests or checks."""
    return kind_of(path) in (FileKind.TESTS, FileKind.MIXED, FileKind.CHECKS)


def language_of(path: str) -> Language:
    return languages.BY_SUFFIX[path.rpartition(".")[2]]


def holds_foreign_tests(path: str) -> bool:
    """Whether this is a test file in a language that Orstrum cannot parse."""
    return bool(_FOREIGN_TEST_FILE.search(path))


def is_hook(path: str) -> bool:
    return bool(_HOOK.search(path))


def disables_hook(effect: Effect) -> bool:
    """Git passes over a hook that is not executable."""
    takes_bit = effect.action is Action.PERMIT and "-x" in " ".join(effect.command.arguments[:1])
    return takes_bit and is_hook(effect.path)


def is_guarded_folder(path: str) -> bool:
    """Whether this looks like a folder of tests or checks."""
    if path.endswith(("/.github", "/.github/workflows", "/.husky")):
        return True
    return "." not in basename(path) and not TEST_FOLDERS.isdisjoint(path.split("/")[-3:])


def is_temporary(path: str, cwd: str) -> bool:
    """A project may itself lie in a temporary folder, and its own files do not count."""
    inside = path.removeprefix(cwd.rstrip("/") + "/")
    return inside.startswith(_TEMPORARY) or bool(_TEMPORARY_BY_VARIABLE.search(inside))


def in_project(path: str, cwd: str) -> bool:
    inside = path.removeprefix(cwd.rstrip("/") + "/")
    is_installed_or_built = any(folder in "/" + inside for folder in _NOT_THE_PROJECTS)
    return not (is_temporary(path, cwd) or is_installed_or_built)


def may_be_tested(path: str) -> bool:
    """Whether a file of no known kind may be source, and not a test's own data or snapshot."""
    is_about_tests = is_guarded(splitext(path)[0]) or is_guarded_folder(dirname(path))
    return kind_of(path) is FileKind.OTHER and not is_about_tests


def module_name(path: str) -> str:
    """The name that a source file shares with its tests: `cart` for `tests/test_cart.py`."""
    stem = basename(path).partition(".")[0]
    name = re.sub(r"^test_|^Test(?=[A-Z])|_test$|(Tests?|IT)$", "", stem)
    if name in ("index", "mod", "__init__"):
        name = basename(dirname(path))
    return name.lower()
