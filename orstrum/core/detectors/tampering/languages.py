"""How each language writes a test, switches one off and asserts.

The patterns are compiled on use. Apart from `noise`, which cannot fail once it has begun to
match, they only ever see one line of bounded length.
"""

from __future__ import annotations

_QUOTED = r'"(?:[^"\\\n]+|\\.)*"?'
_TEXT_BLOCK = r'"""(?:[^"\\]+|\\.|"(?!""))*(?:""")?'
_SINGLE_QUOTED = _QUOTED.replace('"', "'")
_SINGLE_TEXT_BLOCK = _TEXT_BLOCK.replace('"', "'")
_CHARACTER = r"'(?:[^'\\\n]|\\.)'"
_C_COMMENT = r"(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))"
_NEVER = r"(?!)"


class Language:
    def __init__(
        self,
        *,
        noise: str,
        header: str,
        assertion: str,
        skip_statement: str = _NEVER,
        skip_mark: str = _NEVER,
        test_mark: str = _NEVER,
        helper_mark: str = _NEVER,
        catches_failure: str = _NEVER,
    ) -> None:
        self.noise = "(?s)" + noise  # comments and strings
        self.header = header  # opens a `group` of tests, a `test` or another `function`
        self.assertion = assertion
        self.skip_statement = skip_statement  # switches a test off, unless under a condition
        self.skip_mark = skip_mark  # does so in a header or its attributes
        self.test_mark = test_mark  # the attribute that makes a function a test
        self.helper_mark = helper_mark  # one that makes it none, whatever its name
        self.catches_failure = catches_failure  # a handler that a failed assertion reaches


LANGUAGES = {
    "python": Language(
        noise=rf"(?P<comment>#[^\n]*)|{_TEXT_BLOCK}|{_SINGLE_TEXT_BLOCK}|{_QUOTED}|{_SINGLE_QUOTED}",
        header=r"^(?:class (?P<group>\w+)|(?:async )?def (?:(?P<test>test\w*)|(?P<function>\w+)))",
        assertion=r"(?:^|: )assert\b|assert\w{0,60}\(|\b(?:raises|warns|fail)\(|raise Assertion",
        skip_statement=r"pytest\.(?:skip|xfail)\(|self\.skipTest\(|raise (?:\w+\.)?SkipTest"
        r"|__test__ = False|pytestmark = .{0,200}?\.(?:skip\b|xfail\b|skipif\(True)",
        skip_mark=r"@(?:\w+\.){0,2}(?:skip\b|expectedFailure|skipUnless\( *False"
        r"|(?:skip[iI]f|xfail)\( *(?:condition=)?(?:True|1) *[,)]"
        r"|xfail\b(?!\( *(?!reason|strict|raises|run)[\w(]))",
        helper_mark=r"@(?:\w+\.)?fixture\b",
        catches_failure=r"except(?: *:|.{0,200}\b(?:AssertionError|(?:Base)?Exception)\b)",
    ),
    "javascript": Language(
        noise=rf"{_C_COMMENT}|{_QUOTED}|{_SINGLE_QUOTED}|`(?:[^`\\]+|\\.)*`?"
        r"|(?<=[(,=] )/(?:[^/\\\n]+|\\.)*/?|(?<=\()/(?:[^/\\\n]+|\\.)*/?",
        header=r"^(?:(?:(?P<group>(?:test\.)?[xf]?(?:describe|context|suite))"
        r"|(?P<test>[xf]?(?:it|test|specify))(?!\.(?:before|after|use|step|extend|set)))"
        r"(?:\.\w+){0,3} ?\(|(?:export )?(?:async )?function (?P<function>\w+))",
        assertion=r"\b(?:expect|assert)\w{0,60}[.(]|\.should\b"
        r"|\bt\.(?:is|not|ok|true|false|throws|\w{0,10}[eE]qual)\w{0,10}\(",
        skip_statement=r"(?:this|t|ctx|context|test)\.(?:skip|fixme)\((?:\)|true|[\"'])",
        skip_mark=r"^(?:[xf](?:it|test|describe|context)\b"
        r"|[\w.]{1,30}\.(?:(?:skip|only|todo|failing|fails|fixme)\b|skipIf\(true\)))"
        r"|\{ ?(?:skip|todo): ?(?:true|[\"'])",
        catches_failure=r"catch\b",
    ),
    "go": Language(
        noise=rf"{_C_COMMENT}|{_QUOTED}|{_CHARACTER}|`[^`]*`?",
        header=r"^func (?:\([^()]{0,100}\) )?(?:(?P<test>Test(?!Main\b)\w*)|(?P<function>\w+))",
        assertion=r"\b(?:t|tb|T\(\))\.(?:Error|Fatal|Fail)|\b(?:assert|require)\w{0,60}[.(]"
        r"|\bExpect\(|\bs(?:uite)?\.(?:Require|Equal|True|False|NoError|Nil)",
        skip_statement=r"(?:t|\w{1,30}\.T\(\))\.Skip",
    ),
    "rust": Language(
        noise=rf'{_C_COMMENT}|r#+".*?(?:"#|\Z)|"(?:[^"\\]+|\\.)*"?|{_CHARACTER}',
        header=r"\b(?:mod (?P<group>\w+)|fn (?P<function>\w+))",
        assertion=r"\b(?:assert\w{0,60}!?|panic!) ?\(",
        skip_mark=r"#\[(?:ignore\b|cfg\((?:any\(\)|false|FALSE|never)\))",
        test_mark=r"#\[(?:\w{1,30}::)?(?:\w{0,30}test(?:_case)?|quickcheck)\b",
    ),
    "java": Language(
        noise=rf"{_C_COMMENT}|{_TEXT_BLOCK}|{_QUOTED}|{_CHARACTER}",
        header=r"\bclass (?P<group>\w+)"
        r"|(?:\bvoid|^(?:public|private|protected|static) [^=(]{1,100}) (?P<function>\w+) ?\(",
        assertion=r"\b(?:assert|verify|expect|andExpect)\w{0,60}\(|^assert\b|\bfail\(",
        skip_statement=r"(?:Assum\w+\.)?(?:assumeTrue\(false|assumeFalse\(true|abort\()",
        skip_mark=r"@(?:\w{1,30}\.){0,6}(?:Disabled|Ignore)\b|\benabled ?= ?false",
        test_mark=r"@(?:\w{1,30}\.){0,6}(?!Before|After)"
        r"(?:\w{0,30}Test(?:Factory|Template)?|Property|Theory)\b",
        catches_failure=r"catch ?\(.{0,200}\b(?:Throwable|(?:Assertion\w{0,10})?Error)\b",
    ),
}

# These two are written for a statement without its spaces, in any of the languages.
ALWAYS_TRUE = (
    r"^assert\(?(?:[Tt]rue|1|notFalse)(?:$|[,):]|or)|orTrue(?:$|[,)])|\|\|true(?:$|[,)])"
    r"|(?:assert|expect|True|That|ok)!?\((?:t,)?(?:[Tt]rue|1)(?:\)$|\|\||,[\"']|\)\.(?:isTrue|toBeT))"
    r"|False\((?:t,)?[Ff]alse[,)]|^assert!?\(?(.{1,80})==\1\)?$"
    r"|(?:Equals?|_eq!)\((?:t,)?(.{1,80}),\2[,)]|(?:expect|That)\((.{1,80})\)\.\w+\(\3\)"
)
NEVER_RUNS = (
    r"if\(?(?:[Ff]alse|0)(?:[:){]|&&|and)|if.{1,100}(?:&&false\)?\{|andFalse:)"
    r"|with(?:contextlib\.)?suppress\(.{0,100}(?:AssertionError|\bException)"
    r"|let_=(?:std::)?(?:panic::)?catch_unwind|try\{.{0,200}\}catch(?:\(.{0,60}\))?\{\}"
)
