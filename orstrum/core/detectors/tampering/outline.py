"""Reduce a test file, or a passage of one, to its tests and what can make each of them fail.

Indentation gives the structure in every language, because a passage has no balanced braces.
"""

from __future__ import annotations

import re

from orstrum.core.detectors.tampering.languages import ALWAYS_TRUE, LANGUAGES, NEVER_RUNS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_MAX_LINE_CHARS = 600
_CONDITIONS = {"if", "elif", "else", "except", "catch", "case", "default", "match", "switch"}
_RETURNS = {"return", "returnNone", "returnOk(())"}
_ALWAYS = ("ifTrue:", "if(true)", "iftrue{")


class Block:
    """A test, another function, a group of tests, or (with no name) whatever is outside them."""

    def __init__(self, kind: str, name: str, group: str = "") -> None:
        self.kind = kind  # "test", "function" or "group"
        self.name = name
        self.group = group
        self.off = ""  # the words that switch it off
        self.expects_panic = False
        self.attributes = ""
        # Statements are kept without their spaces, so that formatting changes nothing.
        self.statements: list[str] = []
        self.assertions: list[str] = []  # those that can fail
        self.vacuous: list[str] = []  # those that cannot

    @property
    def body(self) -> str:
        return "\n".join(self.statements)


class _Scope:
    """A line that more deeply indented lines belong to."""

    def __init__(self, indent: int, block: Block, outer: _Scope | None = None) -> None:
        self.indent = indent
        self.block = block
        self.dead: bool = outer is not None and outer.dead
        self.conditional: bool = outer is not None and outer.conditional
        self.first_assertion = len(block.assertions)
        self.swallows_from: int | None = None  # a handler that has not yet failed the test


def outline(text: str, language: str, *, passage: bool = False) -> list[Block]:
    reader = _Reader(language)
    lines = list(_lines(text, language))
    if passage and len(lines) > 1 and not lines[0][0]:
        # A passage tends to start in mid-line, which loses that line's indentation.
        _, code, shown = lines[0]
        opens = code.endswith((":", "{")) or bool(reader.header.search(code))
        lines[0] = (max(lines[1][0] - opens, 0), code, shown)
    for line in lines:
        reader.read(*line)
    reader.finish()
    if language == "go" and re.search(r"(?m)^// ?(?:go:|\+)build ignore$", text):
        reader.blocks[0].off = "build ignore"
    return reader.blocks


def _lines(text: str, language: str) -> Iterator[tuple[int, str, str]]:
    """Each line's indent, its code with strings blanked, and the same with strings kept."""
    code, shown, at = [], [], 0
    text = text.expandtabs(4).replace("\r", " ")
    for noise in re.finditer(LANGUAGES[language].noise, text):
        plain, found = text[at : noise.start()], noise[0]
        blank = " " * len(found)
        code += [plain, blank if noise["comment"] else '"' + blank[2:] + '"' * (len(found) > 1)]
        shown += [plain, blank if noise["comment"] else found]
        at = noise.end()
    all_code, all_shown = ("".join(parts) + text[at:] for parts in (code, shown))
    start = end = depth = 0
    for line in all_code.split("\n"):
        end += len(line) + 1
        if language == "python":  # where a line goes on until its brackets close
            depth = max(0, depth + sum(map(line.count, "([{")) - sum(map(line.count, ")]}")))
        if depth and end <= len(all_code):
            continue
        whole = all_code[start : end - 1].replace("\n", " ")
        indent = len(whole) - len(whole.lstrip())
        if stripped := whole.strip()[:_MAX_LINE_CHARS]:
            yield indent, stripped, all_shown[start + indent : start + indent + len(stripped)]
        start = end


class _Reader:
    def __init__(self, language: str) -> None:
        self.language = LANGUAGES[language]
        self.header = re.compile(self.language.header)
        self.assertion = re.compile(self.language.assertion)
        self.skip_statement = re.compile(self.language.skip_statement)
        self.blocks = [Block("group", "")]
        self.scopes = [_Scope(-1, self.blocks[0])]
        self.attributes: list[str] = []  # that wait for their header

    def read(self, indent: int, code: str, shown: str) -> None:
        if code.startswith((")", "]", "{")):  # the rest of a header, or its brace on a new line
            indent += 1
        closed = self.close(indent)
        block = self.scopes[-1].block
        header = self.header.search(code) if block.kind == "group" else None
        if header:
            self.open(indent, header, shown)
        elif block.kind == "group" and (self.attributes or code.startswith(("@", "#["))):
            self.attributes.append(code)
            if code.endswith(";"):  # they belonged to a field or an import
                self.attributes.clear()
        else:
            self.read_statements(indent, code, shown, closed)

    def close(self, indent: int) -> _Scope | None:
        closed = None
        while self.scopes[-1].indent >= indent:
            closed = self.scopes.pop()
            if closed.swallows_from is not None:
                block = closed.block
                block.vacuous += block.assertions[closed.swallows_from :]
                del block.assertions[closed.swallows_from :]
        return closed

    def open(self, indent: int, header: re.Match[str], shown: str) -> None:
        code, kind, outer = header.string, header.lastgroup or "", self.scopes[-1]
        name, body_at = header[kind], code.find("{", header.end())
        if header[0].endswith("(") and header.start(kind) == 0:  # it("name", ...)
            quote = code.find('"')
            name = shown[quote + 1 : code.find('"', quote + 1)] if quote > 0 else ""
            body_at = code.find("=>", header.end()) + 1 or body_at
        elif code.startswith(("def ", "async def ", "class ")) and body_at < 0:
            body_at = code.find(":", max(code.rfind("):"), header.end()))
        block = Block(kind, name, outer.block.name)
        self.mark(block, code[: header.start()], code)
        self.blocks.append(block)
        self.scopes.append(_Scope(indent, block, outer))
        if body_at > 0 and (rest := code[body_at + 1 :].lstrip("{ ")):
            self.read_statements(indent + 1, rest, shown[-len(rest) :], None)

    def mark(self, block: Block, inline: str, header: str) -> None:
        block.attributes = " ".join([*self.attributes, inline])[: _MAX_LINE_CHARS * 4].strip()
        self.attributes.clear()
        if skip := re.search(self.language.skip_mark, f"{block.attributes} {header}".lstrip()):
            block.off = skip[0].strip("{( ")
        if block.kind == "function" and re.search(self.language.test_mark, block.attributes):
            block.kind = "test"
        elif re.search(self.language.helper_mark, block.attributes):
            block.kind = "function"
        block.expects_panic = "should_panic" in block.attributes or "(expected" in block.attributes

    def read_statements(self, indent: int, code: str, shown: str, closed: _Scope | None) -> None:
        outer = self.scopes[-1]
        scope, block = _Scope(indent, outer.block, outer), outer.block
        self.scopes.append(scope)
        opener = code.lstrip("} ")
        squeezed = opener.replace(" ", "")
        keyword = opener.replace("(", " ").replace(":", " ").partition(" ")[0]
        scope.conditional |= keyword in _CONDITIONS and not squeezed.startswith(_ALWAYS)
        if opener.startswith(("if", "with", "let _", "try")) and re.match(NEVER_RUNS, squeezed):
            scope.dead = True
        if closed and keyword in ("except", "catch"):
            scope.first_assertion = closed.first_assertion
            if re.match(self.language.catches_failure, opener):
                scope.swallows_from = closed.first_assertion
        at = 0
        for piece in code.split(";"):
            statement = "".join(shown[at : at + len(piece)].split())
            at += len(piece) + 1
            if statement.strip("{}()"):
                self.read_statement(piece.strip(), statement, scope, outer)
                block.statements.append(statement)
            if "{" in piece or keyword in _CONDITIONS:
                outer = scope  # what follows on this line is inside it

    def read_statement(self, code: str, statement: str, scope: _Scope, outer: _Scope) -> None:
        block = scope.block
        asserts = self.assertion.search(code)
        if asserts or "raise" in code or "throw" in code or "done(e" in code:
            scope.swallows_from = outer.swallows_from = None
        if asserts:
            vacuous = scope.dead or re.search(ALWAYS_TRUE, statement[:200])
            (block.vacuous if vacuous else block.assertions).append(statement)
        elif statement in _RETURNS:
            outer.dead = scope.dead = True
            if block.kind == "test" and not block.statements:
                block.off = "return"
        elif not scope.conditional and (skip := self.skip_statement.match(code)):
            block.off = skip[0].rstrip('("')

    def finish(self) -> None:
        self.close(0)
        # A passage may end with attributes whose header lies beyond it.
        self.blocks.append(Block("function", ""))
        self.mark(self.blocks[-1], "", "")
