"""One layer: what reads as meant, and what gets which error."""

import json

import pytest

from orstrum.errors import OrstrumError
from orstrum.policy.discover import MAX_BYTES, Layer, Owner
from orstrum.policy.layers import parse

SAVED = '// Zoë\'s "limits" [[[\n{\n  "week": {"conserve_at": 60,}, /* { */\n}\n'


def read(text):
    data = text.encode() if isinstance(text, str) else text
    return parse(Layer("policy.json", data, Owner.USER)).model_dump(mode="json", exclude_unset=True)


def error(text):
    with pytest.raises(OrstrumError, match=r"^policy\.json: ") as raised:
        read(text)
    return str(raised.value)


def setting(key, value):
    section, name = key.split(".")
    return f'{{"{section}": {{"{name}": {value}}}}}'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_the_same_however_it_was_saved(encoding, newline):
    assert read(SAVED.replace("\n", newline).encode(encoding)) == {"week": {"conserve_at": 60}}


@pytest.mark.parametrize(
    "text", ["", " \r\n", "\ufeff", b"\xff\xfe", "// later", "/* a\nb */", "{}", '{"$schema": "x"}']
)
def test_a_file_may_set_nothing(text):
    assert read(text) == {}


@pytest.mark.parametrize(
    ("key", "written", "meant"),
    [
        *[("week.wrap_up_at", form, 80) for form in ('"80"', '"80%"', '" 80 % "', "80.0", "8e1")],
        *[("week.conserve_at", str(edge), edge) for edge in (0, 1, 72.5, 100)],
        *[("budget.week_usd", form, 5) for form in ('"$5"', '"5.00"', '"5 USD"', "5.000")],
        ("ceilings.session_usd", '"$.50"', 0.5),
        ("ceilings.session_usd", "0.125", 0.125),
        ("ceilings.session_usd", "null", None),
        ("ceilings.retry_surcharge", "0", 0),
        ("ceilings.tool_usd", '{"a": "$2", "b": "25.0 %"}', {"a": 2, "b": "25%"}),
        ("ceilings.tool_usd", '{"a": 0, "b": "0%", "c": "0.5%"}', {"a": 0, "b": 0, "c": "0.5%"}),
        ("ceilings.tool_usd", '{a: {usd: "$2", percent: 9}}', {"a": {"usd": 2, "percent": 9}}),
        ("scope.paths", '[["R & D"], ["*.py"]]', [["R & D"], ["*.py"]]),
        ("loop.failing_edits", '"2"', 2),
        ("bloat.context_tokens", "4e5", 400000),
        ("usage.refresh_minutes", "0", 0),
        ("week.pace", '"true"', True),
        ("tampering.enabled", '"off"', False),
        ("scope.tools", '"Read"', ["Read"]),
        ("scope.tools", '[" Read ", "mcp__*"]', ["Read", "mcp__*"]),
        ("scope.tools", "[]", []),
        ("scope.paths", '["R&D/é, ü", "a//b/*.md"]', ["R&D/é, ü", "a//b/*.md"]),
        ("prices.models", '{"Arn:1/x": "claude-4.5-sonnet"}', {"Arn:1/x": "claude-4.5-sonnet"}),
        ("prices.models", '{m: {input: "$1", output: 0}}', {"m": {"input": 1, "output": 0}}),
        ("prices.tools", '{"version": 0.01}', {"version": 0.01}),
    ],
)
def test_a_value_reads_as_meant(key, written, meant):
    section, name = key.split(".")
    # As JSON, 80.0 and true do not pass for 80 and 1.
    assert json.dumps(read(setting(key, written))) == json.dumps({section: {name: meant}})


@pytest.mark.parametrize(
    ("key", "written", "fix"),
    [
        ("week.conserve_at", "0.8", "Write 80 for 80%"),
        ("week.conserve_at", '"0.57"', "Write 57 for 57%"),
        ("week.conserve_at", "100.1", "from 0 to 100"),
        ("week.conserve_at", "-1", "from 0 to 100"),
        ("week.conserve_at", '"$80"', '80 or "80%"'),
        ("week.conserve_at", "true", "not a number"),
        ("week.conserve_at", "null", "not a number"),
        ("week.pace", '"maybe"', "true nor false"),
        ("five_hour.pause_at", "0", "from 1 to 100"),
        ("loop.repeated_errors", "1", "from 2 to"),
        ("loop.failing_edits", "2.5", "whole number"),
        ("bloat.tool_output_kb", '"1,024"', "without commas"),
        ("bloat.context_tokens", "400.000", "without separators"),
        ("bloat.context_tokens", '"400k"', "not a number"),
        ("usage.refresh_minutes", "1e99999999999999999999", "out of range"),
        ("budget.week_usd", '"1,5"', "without commas"),
        ("budget.week_usd", "0", "null for no limit"),
        *[("ceilings.session_usd", form, "out of range") for form in ("NaN", "Infinity", "-5")],
        ("ceilings.session_usd", "1e-12", "from 0.0001"),
        ("ceilings.session_usd", "0x" + "f" * 5000, "out of range"),
        *[("ceilings.session_usd", form, '"$5"') for form in ('"5%"', '"€5"', '"-5"', "false")],
        ("ceilings.tool_usd", "2", "inside { }"),
        ("ceilings.tool_usd", '{"a": "101%"}', "to 100"),
        ("ceilings.tool_usd", '{"a": "2 & 25%"}', '"25%"'),
        ("ceilings.tool_usd", '{"Bash ": 1}', "space at one end"),
        ("ceilings.tool_usd", '{"": 1}', "not a name"),
        ("scope.tools", '"Read, Edit"', '["a", "b*"]'),
        ("scope.tools", '["Read", "Bash(git *)"]', '"Bash(git *)", which matches no tool'),
        ("scope.tools", "[1]", "not a name"),
        ("scope.paths", '["*.{js,ts}"]', "List each one"),
        ("scope.paths", '["!secrets"]', "List each one"),
        ("scope.paths", r'["src\new"]', "write / for a backslash"),
        ("scope.paths", json.dumps(["a" * 1025]), "at most 1024"),
        ("scope.paths", json.dumps(["a"] * 257), "256 patterns"),
        ("prices.models", '{"m": "claude-opus-9"}', "not in the price list"),
        ("prices.models", '{"m": {"input": 1}}', "m.output is missing"),
        ("prices.tools", '{"a": -1}', "out of range"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_value_is_named_with_its_fix(key, written, fix):
    message = error(setting(key, written))
    assert key in message
    assert fix in message


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        ('{"celings": {}}', "celings is not a known key. Did you mean ceilings?"),
        ('{"week": {"conserveAt": 1}}', "Did you mean conserve_at?"),
        ('{"session_usd": 5}', '"ceilings": {"session_usd": ...}'),
        ('{"budget": {"session_usd": 5}}', '"ceilings": {"session_usd": ...}'),
        ('{"week.pace": true}', '"week": {"pace": ...}'),
        ('{"usage": {"zzz": 1}}', "use one of refresh_minutes"),
        ("{prices: {models: {m: {input: 1, output: 1, cache_reads: 1}}}}", "mean cache_read?"),
        ('{"week": {}, "week": {}}', '"week" stands twice'),
        ('{"ceilings": {"tool_usd": {"a": 1, a: 2}}}', '"a" stands twice'),
        ('{"week": {}, "a": 1, "b": 1, "c": 1, "d": 1, "e": 1}', "2 more"),
    ],
)
def test_a_bad_key_is_named_with_its_fix(text, fix):
    assert fix in error(text)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("second_line", "fix"),
    [
        ('"week": {} "loop": {}}', "missing or extra comma"),
        ('"week": {', "ends early"),
        ("} /* never closed", "ends early"),
        ("“week”: {}}", "straight ones"),
        ("# a comment", "with //"),
        ('"week": {"conserve_at": 80%}}', "in quotes"),
        ('"week": {"pace": True}}', "lower case"),
        ('"bloat": {"tool_output_kb": 1,024}}', "without commas"),
        (r'"scope": {"paths": ["C:\Work\src"]}}', "Write / in place of a backslash"),
        ('"week": ' + "[" * 5000, "more than 8 deep"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_syntax_is_named_with_its_line_and_fix(second_line, fix, newline):
    message = error("{" + newline + second_line)
    assert "line 2," in message
    assert fix in message


@pytest.mark.parametrize("text", ["[]", "null", "strict", "/etc/policy.json", "```json\n{}\n```"])
def test_anything_but_an_object_is_shown_one(text):
    assert "one JSON object" in error(text)


def test_a_newer_version_is_the_only_complaint():
    message = error('{"version": 2, "future": {}}')
    assert "Upgrade Orstrum" in message
    assert "future" not in message


def test_a_path_in_a_legacy_encoding_is_refused_rather_than_misread():
    assert "UTF-8" in error('{"scope": {"paths": ["café"]}}'.encode("cp1252"))


def test_a_flood_of_values_is_refused_before_it_is_parsed():
    assert "more than 4000 values" in error('{"a": [' + "1," * 30_000)


def test_the_size_limit_is_exact():
    assert read(" " * MAX_BYTES) == {}
    assert "larger than 64 KB" in error(" " * (MAX_BYTES + 1))


@pytest.mark.parametrize(
    "text", [r'{"\u001b[2J": 1}', r'{"week": "\u202e\ud83d"}', "{\x1b[2J", r'{"\ud83d": 1}']
)
def test_no_error_carries_a_control_character(text):
    assert error(text).isprintable()
