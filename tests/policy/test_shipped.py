"""The presets, the example, the schema and the manual, each against the reader."""

import json
import re
from functools import reduce
from pathlib import Path

import pytest

from orstrum.cli.schema import json_schema
from orstrum.core.model.policy import Policy
from orstrum.errors import OrstrumError
from orstrum.policy.discover import Layer, Owner
from orstrum.policy.layers import parse, resolve
from orstrum.policy.limits import sets_limit
from orstrum.policy.merge import RULES
from orstrum.policy.presets import NAMES, preset
from tests.support.policy import DEFAULTS

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / ".orstrum.example"
MANUAL = (ROOT / "docs" / "policy.md").read_text(encoding="utf-8")


def layer(text):
    return Layer("policy.json", text.encode(), Owner.REPOSITORY)


@pytest.mark.parametrize(
    ("name", "figures"),
    [
        ("relaxed", [70, 90, 95, 4, 400000, 1024]),
        ("default", [50, 80, 90, 3, 400000, 1024]),
        ("strict", [35, 65, 80, 2, 200000, 512]),
    ],
)
def test_a_preset_has_its_documented_figures(name, figures):
    policy = preset(name).as_json()
    assert figures == [
        policy["week"]["conserve_at"],
        policy["week"]["wrap_up_at"],
        policy["five_hour"]["pause_at"],
        policy["loop"]["failing_edits"],
        *policy["bloat"].values(),
    ]
    assert f"| `{name}` | {' | '.join(map(str, figures))} |" in MANUAL


@pytest.mark.parametrize("name", NAMES)
def test_a_preset_is_a_valid_policy(name):
    assert parse(layer(json.dumps(preset(name).as_json()))).week == preset(name).week


def test_the_default_preset_spells_out_the_models_defaults():
    assert json.loads((ROOT / "presets/default.json").read_text()) == Policy().as_json()


def test_every_key_has_a_layering_rule():
    assert set(RULES) == set(DEFAULTS)


def test_the_check_that_needs_no_parser_knows_every_limit():
    for name, rule in RULES.items():
        policy = reduce(lambda inner, key: {key: inner}, reversed(name.split(".")), 1)
        assert sets_limit(json.dumps(policy).encode()) == rule.limit, name


def test_an_unknown_preset_is_answered_with_the_known_ones():
    with pytest.raises(OrstrumError, match="relaxed, default, strict"):
        preset("../default")


def test_the_example_changes_nothing_as_it_stands():
    result = resolve([layer((EXAMPLE / "policy.json").read_text(encoding="utf-8"))], {})
    assert (result.policy, result.errors, result.notes) == (preset("default"), [], [])


def test_the_example_is_valid_with_its_limits_uncommented():
    text = (EXAMPLE / "policy.json").read_text(encoding="utf-8").replace('  // "', '  "')
    assert parse(layer(text)).ceilings.session_usd == 20


def test_the_examples_schema_is_current():
    shipped = json.loads((EXAMPLE / "policy.schema.json").read_text(encoding="utf-8"))
    assert shipped == json_schema(), "Run: python scripts/generate_schema.py"


def test_the_schema_describes_exactly_the_keys_that_have_a_default():
    schema = json_schema()

    def described(section, prefix):
        for key, entry in section["properties"].items():
            if "$ref" in entry:
                yield from described(
                    schema["$defs"][entry["$ref"].split("/")[-1]], f"{prefix}{key}."
                )
            elif prefix and entry["description"]:
                yield prefix + key, entry["default"]

    assert dict(described(schema, "")) == DEFAULTS


def test_the_manual_lists_every_key_with_its_default():
    rows = re.findall(r"^\| `(\w+\.[\w.]+)` \| `(.+?)` \|", MANUAL, re.MULTILINE)
    assert {key: json.loads(default) for key, default in rows} == DEFAULTS


def policies_in_the_manual():
    pages = (page for page in sorted(ROOT.glob("docs/*.md")) if page.name != "evidence.md")
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    return re.findall(r"```json5?\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("text", policies_in_the_manual())
def test_every_policy_in_the_manual_is_valid(text):
    assert resolve([layer(text)], {}).errors == []
