"""What holds for any input at all."""

import json
from fnmatch import fnmatchcase

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orstrum.core.ceilings.tools import tightest
from orstrum.core.model.units import nanos
from orstrum.policy.discover import Layer, Owner
from orstrum.policy.layers import parse, resolve
from orstrum.policy.presets import preset

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=[HealthCheck.too_slow],
)

DEFAULT = preset("default").as_json()
KEYS = [(section, key) for section in DEFAULT if section != "version" for key in DEFAULT[section]]
TOOLS = ["Read", "Edit", "mcp__db__get", "mcp__db__put", "mcp__web__get"]


def some(**keys):
    return st.fixed_dictionaries({}, optional=keys)


anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.text("019.,$% &"),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=5,
)
usd = st.integers(1, 9999).map(lambda cents: cents / 100)
globs = st.sampled_from([*TOOLS, "*", "mcp__*", "*__get", "mcp__db__*", "[RE]*"])
policies = some(
    week=some(conserve_at=st.integers(1, 50), wrap_up_at=st.integers(50, 100), pace=st.booleans()),
    ceilings=some(
        session_usd=st.none() | usd,
        tool_usd=st.dictionaries(
            st.sampled_from("ab"), usd | st.integers(1, 100).map("{}%".format)
        ),
    ),
    scope=some(tools=st.none() | st.lists(globs, max_size=4)),
)


def layer(contents, repository=False):
    owner = Owner.REPOSITORY if repository else Owner.USER
    return Layer(f"{repository}.json", json.dumps(contents).encode(), owner)


def assert_taken_or_explained(candidate):
    result = resolve([candidate], {})
    if result.errors:
        (message,) = result.errors
        assert message.startswith(candidate.name)
        assert message.isprintable()
        assert result.policy.as_json() == DEFAULT
    else:
        json.dumps(result.policy.as_json(), allow_nan=False, ensure_ascii=False).encode()
        assert resolve([layer(result.policy.as_json())], {}).policy == result.policy


@seeded
@given(st.binary() | st.text("{}[]:,\"'\\/* \nweek01").map(str.encode))
def test_any_bytes_are_taken_or_explained(data):
    assert_taken_or_explained(Layer("policy.json", data, Owner.USER))


@settings(seeded, max_examples=300)
@given(st.sampled_from(KEYS), anything)
def test_any_value_under_any_key_is_taken_or_explained(place, value):
    assert_taken_or_explained(layer({place[0]: {place[1]: value}}))


@seeded
@given(policies, st.data())
def test_a_file_cut_short_is_never_taken(contents, data):
    text = json.dumps(contents)
    cut = text[: data.draw(st.integers(1, len(text) - 1))]
    assert resolve([Layer("policy.json", cut.encode(), Owner.USER)], {}).errors


@seeded
@given(policies, st.sampled_from(["utf-8-sig", "utf-16", "utf-16-be"]), st.text("ab\"'{[\\é "))
def test_comments_commas_and_encodings_change_nothing(contents, encoding, comment):
    text = json.dumps(contents, indent=1).replace("\n}", ",\n}").replace("\n", f" //{comment}\r\n")
    read = parse(Layer("policy.json", text.encode(encoding), Owner.USER))
    assert read.model_dump(mode="json", exclude_unset=True) == contents


def allows(policy, tool):
    lists = policy.scope.tools
    return lists is None or lists.allows(lambda pattern: fnmatchcase(tool, pattern))


def tool_dollars(policy, tool, ceiling):
    limit = tightest(policy.ceilings.tool_usd, tool, nanos(ceiling))
    return float("inf") if limit is None else limit


def session_dollars(policy):
    return policy.ceilings.session_usd or float("inf")


@settings(seeded, max_examples=200)
@given(policies, policies, usd)
def test_under_a_repository_exactly_the_limits_of_both_layers_hold(user, repository, ceiling):
    both = resolve([layer(user), layer(repository, True)], {}).policy
    alone = [resolve([layer(contents)], {}).policy for contents in (user, repository)]
    assert session_dollars(both) == min(map(session_dollars, alone))
    for tool in TOOLS:
        assert allows(both, tool) == all(allows(policy, tool) for policy in alone)
    for tool in "ab":
        expected = min(tool_dollars(policy, tool, ceiling) for policy in alone)
        assert tool_dollars(both, tool, ceiling) == expected
