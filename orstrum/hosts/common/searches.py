"""The folders that a search cannot leave, as its patterns for file names show them."""

import posixpath
import re

BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
WILDCARD = re.compile(r"[*?[{]")
# A filter without a slash matches at any depth, and a space or a comma can begin another.
ANCHORED = re.compile(r"[^\s,/]+/[^\s,]+")
MAX_ALTERNATIVES = 64


def of_glob(pattern: str) -> list[str]:
    """Each is relative to where the search starts, and is empty for that folder itself."""
    return [_fixed_part(each) for each in _alternatives(pattern)]


def of_filter(pattern: str) -> list[str]:
    """The same for the filter of a search within files."""
    alternatives = _alternatives(pattern)
    return [_fixed_part(each) if ANCHORED.fullmatch(each) else "" for each in alternatives]


def _alternatives(pattern: str) -> list[str]:
    """The patterns that `{a,b}` stands for. If they are too many, the pattern stays as it is."""
    found: list[str] = []
    waiting = [pattern]
    while waiting:
        if len(found) + len(waiting) > MAX_ALTERNATIVES:
            return [pattern]
        each = waiting.pop()
        if braces := BRACES.search(each):
            before = each[: braces.start()]
            after = each[braces.end() :]
            waiting += [before + part + after for part in reversed(braces[1].split(","))]
        else:
            found.append(each)
    return found


def _fixed_part(pattern: str) -> str:
    wildcard = WILDCARD.search(pattern)
    return posixpath.dirname(pattern[: wildcard.start()]) if wildcard else pattern
