"""What a short program, such as the text of `python -c`, appears to do to files."""

import re
from collections.abc import Iterator

import tree_sitter_python
from tree_sitter import Language, Node, Parser

from orstrum.core.shell.patches import regex_passage
from orstrum.core.shell.records import Passage

_PYTHON = Language(tree_sitter_python.language())
_MAX_PARSED_CHARACTERS = 20_000

# These patterns see a program with all its quotes made single.
_HARMLESS = re.compile(
    r"""
    # Python
      (?<!\.) open\('[^']{1,999}' (?: \) | ,\ ?(?:'r[bt]?'|encoding) )
    | '[^']{1,999}'\)\.read_
    | dump\( (?=[^\n;]{0,200}stdout)
    # Node
    | (?<!\.) require\('[^']{1,999}'\)
    | readFileSync\('[^']{1,999}'
    # Both
    | std(?:out|err)\.write\(
    # A name that is only compared, or is listed beside .git, and so is a folder to pass over
    | '[^'\s]{1,999}'\ (?:not\ )?in\b
    | (?: [=!]=\ ? | \.(?:(?:starts|ends)[wW]ith|includes)\( ) '[^'\s]{1,999}'
    | (?<!\w) [({\[] (?=[^(){}\[\]]{0,400}'\.git') (?:\s*'[^'\s]{1,99}',?){1,40}
    """,
    re.VERBOSE,
)
_WRITES = re.compile(
    r"""
    # Python
      \.write(?:lines|_text|_bytes)?\( | inplace= | dump\( | open\([^\n]{0,200}'[wa][bt+]?'
    | \.rename\( | os\.replace\( | shutil\.move\(
    # Node
    | writeFile | appendFile | renameSync
    """,
    re.VERBOSE,
)
_REMOVES = re.compile(r"unlink|os\.remove|rmtree|rmSync")
_SQL_WRITES = re.compile(
    r"\b(?:delete\s+from|update\s+\w+\s+set|(?:insert|replace)\s+(?:or|into)"
    r"|(?:drop|alter)\s+(?:table|trigger|index))\b",
    re.IGNORECASE,
)
_PATH = re.compile(r"[\w~$./@*{}+:-]+")
_SOURCE_SUFFIXES = (
    ".py", ".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".go", ".rs", ".java",
    ".json", ".toml", ".yml", ".yaml", ".ini", ".cfg", ".xml",
)  # fmt: skip
_STRING_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "\n": "", "'": "'", '"': '"', "\\": "\\"}


def code_writes(source: str) -> bool:
    return bool(_WRITES.search(_without_reads(source)))


def code_removes(source: str) -> bool:
    return bool(_REMOVES.search(source))


def sql_writes(source: str) -> bool:
    return bool(_SQL_WRITES.search(source))


def named_paths(source: str) -> list[str]:
    """Give the strings that look like paths, except where the program plainly only reads one."""
    strings = dict.fromkeys(_without_reads(source).split("'"))
    return [each for each in strings if _PATH.fullmatch(each) and ("." in each or "/" in each)]


def is_surely_a_file(name: str) -> bool:
    """Tell `src/a.txt` and `a.py` from a dotted name such as `os.path`."""
    return ("/" in name and "." in name) or name.endswith(_SOURCE_SUFFIXES)


def _without_reads(source: str) -> str:
    return _HARMLESS.sub(" ", source.replace('"', "'"))


def python_passages(source: str) -> tuple[Passage, ...]:
    """Read the `replace` and `sub` calls that have literal arguments, directly or by name."""
    if len(source) > _MAX_PARSED_CHARACTERS or not (".replace(" in source or ".sub(" in source):
        return ()
    root = Parser(_PYTHON).parse(source.encode(errors="replace")).root_node
    if root.has_error:
        return ()
    nodes = list(_descendants(root))
    variables: dict[str, str | None] = {}
    for node in nodes:
        if node.type == "assignment":
            name = _text(node.children[0])
            # A name that is assigned twice has no one value.
            variables[name] = None if name in variables else _string(node.children[-1])
    passages = (_replacement(node, variables) for node in nodes if node.type == "call")
    return tuple(passage for passage in passages if passage is not None)


def _replacement(call: Node, variables: dict[str, str | None]) -> Passage | None:
    function = call.children[0]
    if function.type != "attribute":
        return None
    arguments = [
        variables.get(_text(argument)) if argument.type == "identifier" else _string(argument)
        for argument in _parts(call.children[-1])[:2]
    ]
    match _text(function.children[-1]), arguments:
        case "replace", [str(old), str(new)]:
            return Passage(old, new)
        case "sub", [str(pattern), str(replacement)]:
            return regex_passage(pattern, replacement)
    return None


def _string(node: Node) -> str | None:
    """Give the value of a string literal, and None for any other expression."""
    while node.type == "parenthesized_expression":
        node = _parts(node)[0]
    if node.type == "concatenated_string":
        parts = [_string(part) for part in _parts(node)]
        return None if None in parts else "".join(filter(None, parts))
    if node.type != "string":
        return None
    opening, *contents, _ = node.children
    prefix = _text(opening).lower()
    if "f" in prefix:
        return None
    text = "".join(map(_text, contents))
    if "r" in prefix:
        return text
    return re.sub(r"(?s)\\(.)", lambda found: _STRING_ESCAPES.get(found[1], found[0]), text)


def _descendants(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        node = waiting.pop()
        yield node
        waiting += reversed(node.named_children)


def _parts(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra]


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")
