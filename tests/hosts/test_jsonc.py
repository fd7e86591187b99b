import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orstrum.hosts.install import jsonc

WORDS = st.sampled_from(["a", "b", "// c", "/* d", '", ]', "\\", "é"])
VALUES = st.recursive(
    st.none() | st.integers(0, 2) | WORDS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(WORDS, inner, max_size=4),
)
OBJECTS = st.dictionaries(WORDS, VALUES)


@settings(derandomize=True, database=None, deadline=None)
@given(OBJECTS, OBJECTS, st.sampled_from(["\n", "\r\n", " // a, b]\n", " /* {c, */ "]))
def test_a_rewritten_text_says_what_was_wanted(old, wanted, line_end):
    text = json.dumps(old, indent=1).replace("\n", line_end)
    assert jsonc.loads(jsonc.rewrite(text, wanted)) == wanted
    assert jsonc.rewrite(text, old) == text


@pytest.mark.parametrize(
    ("text", "wanted", "result"),
    [
        ("", {"a": [1]}, '{\n  "a": [\n    1\n  ]\n}\n'),
        ("// mine", {"a": 1}, '// mine\n{\n  "a": 1\n}\n'),
        ('{\r\n\t"a": 1 // x\r\n}', {"a": 1, "b": 2}, '{\r\n\t"a": 1, // x\r\n\t"b": 2\r\n}'),
        ('{"a": [1, /* x */ 2, 3]}', {"a": [1, 3]}, '{"a": [1, /* x */  3]}'),
        ('{"a": [1 /* x */]}', {}, "{/* x */\n  }"),
        ('{"a": [[1], [2 /* x */]]}', {"a": [[2]]}, '{"a": [ [2 /* x */]]}'),
        ('{"a": 1, "a": 2, "b": 3}', {"a": 4}, '{"a": 1, "a": 4}'),
        ('{\n  "a": 1,\n  "b": 2\n}', {"a": 1}, '{\n  "a": 1\n}'),
    ],
)
def test_only_what_changes_is_touched(text, wanted, result):
    assert jsonc.rewrite(text, wanted) == result
