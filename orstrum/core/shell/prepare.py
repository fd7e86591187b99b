"""Rewrite the parts of a line that tree-sitter-bash misreads, and keep the line small.

The grammar loses commands around a heredoc that is unclosed, doubled or followed by `;` or
`2>&1 |`. It joins neighbouring backticks, splits a word at a continued line and drops a lone `-`.
Agents write all of these. Its recovery from errors can be slow, hence the limits.
"""

import re

from msgspec import Struct

# Heredocs and here-strings become redirects from these made-up files.
HEREDOC = "/dev/heredoc/"  # followed by an index into `Prepared.heredocs`
HERE_STRING = "/dev/here-string/"  # followed by the word

_MAX_CHARACTERS = 128_000  # of the line without its heredocs, and of each heredoc
_MAX_TOKENS = 3000
_MAX_NESTING = 30

_UNQUOTED = re.compile(
    r"""
      (?P<continuation> \\\r?\n )
    | (?P<comment> (?<![^\s;&|(]) \#[^\n]* )
    | (?P<here_string> <<<[ \t]* )
    | (?P<heredoc> <<-?[ \t]* (?P<delimiter> (?: '[^'\n]*' | "[^"\n]*" | [^\s;&|<>()'"`] )+ ) )
    | (?P<stray> <<-? )
    | (?P<dash> [ \t]+ -(?=\s) )
    | (?P<unclosed> '[^']*\Z )
    | \(\( [^()\n]* (?: \([^()\n]*\) [^()\n]* ){0,20} \)\)  # arithmetic, where << is a shift
    | \$' (?: [^'\\] | \\. )* '
    | '[^']*'
    | [ \t]* [\w./-]+
    | [ \t]+
    | \\.
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(r'(?P<continuation>\\\r?\n)|\$\(|(?:[^"\\`$]|\\[^\r\n])+|.', re.DOTALL)
_CLOSERS = {"(": ")", "$(": ")", "`": "`", '"': '"'}


class Prepared(Struct, frozen=True):
    text: str
    heredocs: tuple[str, ...]


def prepare(line: str) -> Prepared:
    pieces: list[str] = []
    heredocs: list[str] = []
    delimiters: list[str] = []  # of the heredocs whose bodies start on the next line
    closers: list[str] = []  # of the quotes and parentheses that are open
    room = _MAX_CHARACTERS
    at = 0
    while len(pieces) < _MAX_TOKENS and len(closers) < _MAX_NESTING:
        pattern = _QUOTED if closers[-1:] == ['"'] else _UNQUOTED
        token = pattern.match(line, at, at + room)
        if token is None:
            break
        room -= len(token[0])
        at = token.end()
        if token.lastgroup == "heredoc":
            pieces.append(f"<{HEREDOC}{len(heredocs) + len(delimiters)} ")
            delimiters.append(re.sub(r"""['"\\]""", "", token["delimiter"]))
        else:
            pieces.append(_rewrite(token, closers))
        if pattern is _UNQUOTED and token[0] == "\n":
            for delimiter in delimiters:
                body, at = _heredoc(line, at, delimiter)
                heredocs.append(body)
            delimiters.clear()
    pieces += [closer.replace("`", ")") for closer in reversed(closers)]
    heredocs += [""] * len(delimiters)
    return Prepared("".join(pieces), tuple(heredocs))


def _rewrite(token: re.Match[str], closers: list[str]) -> str:
    """Give a token's replacement, and note in `closers` what the token opens or closes."""
    text = token[0]
    if token.lastgroup in ("continuation", "comment", "stray"):
        return ""
    if token.lastgroup == "here_string":
        return f"<{HERE_STRING}"
    if token.lastgroup == "dash":
        return " '-'"
    if token.lastgroup == "unclosed":
        return text + "'"
    if text == "$" and token.re is _QUOTED:
        return r"\$"  # the grammar would lose the whole string over a `${price:.2f}`
    if closers[-1:] == [text]:
        closers.pop()
        return text.replace("`", ")")
    if text in _CLOSERS and (token.re is _UNQUOTED or text != "("):
        closers.append(_CLOSERS[text])
        return text.replace("`", "$( ")
    return text


def _heredoc(line: str, start: int, delimiter: str) -> tuple[str, int]:
    """Give a heredoc's body, and the place after it. An unclosed one runs to the end."""
    at = start
    while (found := line.find(delimiter, at)) >= 0 and at < len(line):
        first = max(at, line.rfind("\n", at, found) + 1)
        last = line.find("\n", found)
        at = len(line) if last < 0 else last + 1
        if line[first:at].strip() == delimiter:
            return line[start : min(first, start + _MAX_CHARACTERS)], at
    return line[start : start + _MAX_CHARACTERS], len(line)
