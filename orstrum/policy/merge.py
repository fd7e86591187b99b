"""How one layer lies over another, and how little a repository's layer may change."""

from __future__ import annotations

from orstrum.core.ceilings import BOTH
from orstrum.core.text import plain

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Contents = dict[str, Any]  # a validated layer: only the keys that it sets


def overlay(earlier: Contents, later: Contents, depth: int = 2) -> Contents:
    """Key by key, down to the entries of a map. A model's rates and a list are one value."""
    merged = dict(earlier)
    for key, value in later.items():
        nested = depth and isinstance(value, dict)
        merged[key] = overlay(earlier.get(key, {}), value, depth - 1) if nested else value
    return merged


def restrain(repository: Contents, user: Contents) -> tuple[Contents, list[str]]:
    """A repository's layer as far as it counts, and the keys that it tried to loosen."""
    taken = {key: value for key, value in repository.items() if key != "prices"}
    loosened: list[str] = []
    for section in ("budget", "ceilings", "scope"):
        if section in taken:
            taken[section] = _tighten(section, taken[section], user.get(section, {}), loosened)
    return taken, loosened


def _tighten(path: str, wanted: Contents, own: Contents, loosened: list[str]) -> Contents:
    taken = dict(wanted)
    for key, value in wanted.items():
        name, limit = f"{path}.{plain(key)}", own.get(key)
        if limit is None:
            continue
        if isinstance(limit, dict):
            taken[key] = _tighten(name, value, limit, loosened)
            continue
        taken[key] = limit if value is None else _stricter(name, limit, value)
        if _overruled(value, taken[key]):
            loosened.append(name)
    return taken


def _overruled(wanted: Any, taken: Any) -> bool:
    """Whether some of what was wanted stands nowhere in what was taken."""

    def parts(value: Any) -> set[str]:
        items = value if isinstance(value, list) else [value]
        return {part for item in items for part in str(item).split(BOTH)}

    return not parts(wanted) <= parts(taken)


def _stricter(name: str, own: Any, wanted: Any) -> Any:
    if name in ("ceilings.retry_surcharge", "ceilings.fail_closed"):
        return max(own, wanted)
    if isinstance(own, list):
        return _intersect(own, wanted, tools=name == "scope.tools")
    shares = [limit for limit in (own, wanted) if isinstance(limit, str)]
    if len(shares) == 1:
        usd = wanted if own in shares else own
        return f"{usd}{BOTH}{shares[0]}" if usd else 0
    return min(own, wanted, key=lambda limit: float(str(limit).removesuffix("%")))


def _intersect(own: list[str], wanted: list[str], tools: bool) -> list[str]:
    # A pattern on both lists already covers every pair that it is part of.
    others = [pattern for pattern in wanted if pattern not in own]
    allowed: list[str] = []
    for mine in own:
        if mine in wanted:
            allowed.append(mine)
        else:
            allowed += filter(None, (_both(mine, theirs, tools) for theirs in others))
    return list(dict.fromkeys(allowed))


def _both(mine: str, theirs: str, tools: bool) -> str | None:
    from fnmatch import fnmatchcase

    for name, pattern in ((mine, theirs), (theirs, mine)):
        # A path without wildcards is a whole folder, so only a tool's name settles a pair.
        if tools and not any(wildcard in name for wildcard in "*?["):
            return name if fnmatchcase(name, pattern) else None
    return f"{mine}{BOTH}{theirs}"
