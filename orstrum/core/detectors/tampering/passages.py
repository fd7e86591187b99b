"""The text that a sed script, a patch or a short program says it replaces, and with what."""

from __future__ import annotations

import re

Passage = tuple[str, str]  # before and after

_ESCAPES = {"n": "\n", "t": "\t", "s": " ", "b": ""}
_MAX_PROGRAM_CHARS = 20_000


def from_sed(script: str) -> list[Passage]:
    """Read substitutions, deletions and insertions. A deletion by line number is ("", "")."""
    passages, at = [], 0
    while at < len(script):
        address, at = _address(script, at)
        letter, at = script[at : at + 1], at + 1
        old = _literal(address)
        if letter == "s" and at < len(script):
            pattern, middle = _until(script, at + 1, script[at])
            replacement, at = _until(script, middle, script[at])
            old = _literal(pattern)
            passages.append(_as_calls(old, _replacement(replacement, old)))
            at += len(script[at : at + 5]) - len(script[at : at + 5].lstrip("gimsexI"))
        elif letter == "d":
            passages.append(_as_calls(old, ""))
        elif letter in ("a", "i", "c"):
            text, at = _until(script, at, "\n")
            text = _unescape(text.removeprefix("\\\n").removeprefix("\\"))
            new = {"a": f"{old}\n {text}", "i": f"{text.strip()}\n{old}", "c": text}[letter]
            passages.append((old, new))
        elif letter not in ("{", "}", "p"):
            break
    return passages


def from_patch(patch: str) -> list[tuple[str, str | None, str | None]]:
    """Each hunk of a unified diff as path, old and new, with None as in `Change`."""
    hunks = []
    for section in ("\n" + patch).split("\n--- ")[1:]:
        head, *bodies = section.split("\n@@")
        source, _, target = (name.split("\t")[0].strip() for name in head.partition("\n+++ "))
        gone, fresh = target == "/dev/null", source == "/dev/null"
        path = source.removeprefix("a/") if gone else target.removeprefix("b/")
        for body in bodies:
            lines = body.split("\n")[1:]
            old, new = (
                "".join(line[1:] + "\n" for line in lines if line[:1] in (" ", sign))
                for sign in "-+"
            )
            hunks.append((path, None if gone or fresh else old, None if gone else new))
    return hunks


def from_program(source: str) -> list[Passage]:
    """Read the `replace` and `sub` calls that have literal arguments, directly or by name."""
    if len(source) > _MAX_PROGRAM_CHARS or not (".replace(" in source or ".sub(" in source):
        return []
    import ast
    import warnings

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about the agent's escapes, on our standard error
            nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []
    names: dict[str, ast.expr | None] = {}
    for node in nodes:
        if isinstance(node, ast.Assign) and isinstance(target := node.targets[0], ast.Name):
            names[target.id] = None if target.id in names else node.value
    passages = []
    for node in nodes:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
            values = [names.get(a.id) if isinstance(a, ast.Name) else a for a in node.args[:2]]
            match node.func.attr, values:
                case "replace", [ast.Constant(str(old)), ast.Constant(str(new))]:
                    passages.append((old, new))
                case "sub", [ast.Constant(str(old)), ast.Constant(str(new))]:
                    passages.append((_literal(old), _replacement(new, _literal(old))))
    return passages


def _address(script: str, at: int) -> tuple[str, int]:
    """Pass over what stands before a command's letter, and give the first pattern in it."""
    first = ""
    while at < len(script) and script[at] in "/0123456789,+$!~; \t\n":
        if script[at] == "/":
            pattern, at = _until(script, at + 1, "/")
            first = first or pattern
        else:
            at += 1
    return first, at


def _until(script: str, start: int, closer: str) -> tuple[str, int]:
    at = start
    while at < len(script) and script[at] != closer:
        at += 2 if script[at] == "\\" else 1
    return script[start:at], at + 1


def _literal(pattern: str) -> str:
    """The plain text in a regular expression: enough to see which construct it aims at."""
    pattern = re.sub(r"\\\((?:\\s| |\[\[:space:]])\*\\\)|\((?:\\s| )[*+]\)|^\^|\$$", "", pattern)
    pattern = re.sub(r"(?<!\\)\.[*+]\??|(?:\\s|\[\[:space:]])[*+]", " ", pattern)
    return _unescape(pattern).strip()


def _replacement(text: str, old: str) -> str:
    text = re.sub(r"[\\$]\d", "", text)
    return _unescape(re.sub(r"\$?(?<!\\)&", lambda _: old[:200], text))


def _unescape(text: str) -> str:
    return re.sub(r"(?s)\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), text)


def _as_calls(old: str, new: str) -> Passage:
    """A pattern such as `assertEquals` stands for the calls that it matches."""
    if not old.replace(".", "").rstrip("!").isidentifier():
        return old, new
    return old + "()", new + "()" if new and (new.endswith(old) or " " not in new) else new
