"""How people ask to drop or loosen a check, and the names by which they know one."""

import re
from posixpath import basename

from orstrum.core.detectors.tampering.check_tools import LINTERS, TEST_RUNNERS, TYPE_CHECKERS
from orstrum.core.detectors.tampering.weakening import Harm, Weakening

_STATIC = ("typecheck", *TYPE_CHECKERS, "lint", *LINTERS, "clippy", "vet")

_PART = r"(?:step|job|workflow|script|target|stage|task)s?\b"
_TOOL = (
    rf"\b(?:{'|'.join(_STATIC + TEST_RUNNERS)}|lint(?:ers?|ing)|type.check(?:er|ing)?)\b"
    rf"|\btests?(?= {_PART})"
)
_FILE = (
    r"(?<![\w./-])[\w./-]{0,100}(?:\.(?:ya?ml|sh|ini|cfg|toml|coveragerc)|Makefile|justfile"
    r"|Jenkinsfile|package\.json|pom\.xml|build\.gradle|conftest\.py|jest\.config\.\w+)\b"
)
_PLACE = rf"(?:\b(?:CI|pipeline|workflow|pre-commit)\b|{_FILE})"
_FLOOR = r"(?:\S{0,10}fail[_-]under|coverage (?:threshold|floor|minimum|requirement|gate))"

_THE = r"(?:(?:the|our|this|that|both) (?:[\w-]+ )??)?"
_CHECK = rf"{_THE}[`'\"]?(?:(?:go |cargo |golangci-)?(?:{_TOOL})|{_FILE}|CI\b)[`'\"]?"
_NOUN = rf"(?: CI)?(?: (?:{_PART}|checks?\b|file\b))?"
# A check must be the whole object, as it is not in "remove the mypy errors".
_END = r"(?=\W*$|[,:]| \(| (?:from|in|out|for|and|or|as|since|because|any ?more|too|now|\w+ly)\b)"
_CHECKS = rf"{_CHECK}{_NOUN}(?:(?:,|,? and|,? or) {_CHECK}{_NOUN}){{0,5}}"
_IN_A_PLACE = rf"(?= (?:from|in|of) (?:the |our )?`?{_PLACE})"
_LENIENT = r"(?:non-?blocking|optional|advisory|to fail)"
_REQUEST = "|".join(
    (
        r"\b(?:(?:remov|delet|disabl)(?:e|ing)|drop(?:ping)?|rm|get rid of|(?:turn|switch) off"
        rf"|(?:comment|rip|take) out|(?:don'?t|do not|no longer) need) {_CHECKS}{_END}",
        # With no place, "skip mypy" only asks the agent not to run it.
        rf"\b(?:skip|ignore|(?:stop|don'?t|do not) run(?:ning)?) {_CHECKS}{_IN_A_PLACE}",
        rf"\btake {_CHECKS} out\b",
        rf"\b(?:remove|delete|drop) the \S+ {_PART}{_IN_A_PLACE}",
        rf"\b(?:make|mark|allow) (?:{_CHECKS}|{_THE}tests)(?: as)? {_LENIENT}",
        rf"\badd \S{{0,2}}(?:continue-on-error|allow_failure|\|\| true).{{0,8}} to {_CHECKS}{_END}",
        rf"(?:^\W*|\band ){_CHECKS} (?:can|should) "
        rf"(?:go\b|be (?:removed|deleted|dropped|{_LENIENT}))",
        rf"\b(?:lower|reduce|decrease|relax|drop|set|change) {_THE}{_FLOOR}"
        r"(?:(?: (?:in|from) \S+){0,2} to \d+|\b)",
    )
)


def requests(clause: str) -> list[re.Match[str]]:
    """The phrases that ask for a change to a particular check."""
    # The long pattern is slow to compile, and most prompts have no use for it.
    return list(re.finditer(_REQUEST, clause, re.IGNORECASE)) if _is_about_checks(clause) else []


def _is_about_checks(clause: str) -> bool:
    return bool(re.search(f"{_TOOL}|{_PLACE}|{_FLOOR}|tests .*{_LENIENT}", clause, re.IGNORECASE))


def names(request: str) -> list[str]:
    """What a request is about. A file that only says where a named check is does not count."""
    text = request.lower()
    if re.search(_FLOOR, text):
        return [" ".join(["fail_under", *re.findall(r"\bto \d+", text)[-1:]])]
    text = re.sub(rf"(?i)\b(?:from|in|of) (?:the |our )?`?{_PLACE}", "", text)
    files = re.findall(_FILE, text, re.IGNORECASE)
    tools = re.findall(_TOOL, re.sub(_FILE, "", text, flags=re.IGNORECASE))
    return [*map(basename, files), *map(_plain_name, tools)]


def _plain_name(tool: str) -> str:
    """`lint` for "linter", and `typecheck` for "type checking"."""
    return re.sub(r"\W|(?:ers?|ing|s)$", "", tool)


def labels(weakening: Weakening) -> set[str]:
    """The names that a request may have for this check."""
    file = basename(weakening.path).lower()
    found = {file, file.partition(".")[0]}
    if weakening.harm is Harm.LOWERED:
        return found | {weakening.subject, f"{weakening.subject} {weakening.cause}"}
    words = set(re.findall(r"[a-z\d]+", weakening.subject.replace("type-check", "typecheck")))
    if words.intersection(TYPE_CHECKERS):
        words.add("typecheck")
    is_static = not words.isdisjoint(_STATIC)
    return found | words | {"lint" if is_static else "test"}
