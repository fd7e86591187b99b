"""Several layers: who wins, what a repository may change, and what a broken layer leaves."""

import json
import subprocess
import sys

import pytest

from orstrum.policy.layers import resolve
from orstrum.policy.places import Layer
from orstrum.policy.presets import preset


def resolved(user=None, repository=None, variable=None, last_valid=None):
    given = {"user.json": user, "repo.json": repository, "ORSTRUM_POLICY": variable}
    texts = {name: c if isinstance(c, str) else json.dumps(c) for name, c in given.items() if c}
    layers = [Layer(name, text.encode(), name == "repo.json") for name, text in texts.items()]
    return resolve(layers, last_valid or {})


def week(**keys):
    return {"week": keys}


def ceilings(**keys):
    return {"ceilings": keys}


def test_no_layer_gives_the_default_preset():
    result = resolved()
    assert result.policy == preset("default")
    assert (result.errors, result.notes, result.refuse, result.valid) == ([], [], False, {})


def test_a_later_layer_wins_key_by_key():
    result = resolved(
        week(conserve_at=10, wrap_up_at=20, pace=True),
        week(conserve_at=15, wrap_up_at=95),
        week(conserve_at=30),
    )
    assert result.policy["week"] == {
        "conserve_at": 30,
        "wrap_up_at": 95,
        "wrap_up_min_hours_to_reset": 24,
        "pace": True,
    }


def test_maps_merge_by_entry_and_a_models_rates_are_one_entry():
    rates = {"input": 1, "output": 2}
    result = resolved(
        {"prices": {"models": {"a": {**rates, "cache_read": 1}, "b": "gpt-5.5", "c": rates}}},
        variable={"prices": {"models": {"a": rates, "b": rates}, "tools": {"t": 1}}},
    )
    assert result.policy["prices"] == {"models": dict.fromkeys("abc", rates), "tools": {"t": 1}}


@pytest.mark.parametrize(
    ("key", "own", "wanted", "effective", "noted"),
    [
        ("budget.week_usd", 100, 50, 50, False),
        ("budget.week_usd", 100, 100, 100, False),
        ("budget.five_hour_usd", 100, 101, 100, True),
        ("ceilings.session_usd", 5, None, 5, True),
        ("ceilings.session_usd", None, 500, 500, False),
        ("ceilings.subagent_usd", 9, 10, 9, True),
        ("ceilings.alert_usd_per_minute", 1, 2, 1, True),
        ("ceilings.retry_surcharge", 0.5, 0, 0.5, True),
        ("ceilings.retry_surcharge", 0, 1, 1, False),
        ("ceilings.fail_closed", True, False, True, True),
        ("ceilings.fail_closed", False, True, True, False),
        ("ceilings.tool_usd", {"a": 2}, {}, {"a": 2}, False),
        ("ceilings.tool_usd", {"a": 2}, {"a": 1, "b": 9}, {"a": 1, "b": 9}, False),
        ("ceilings.tool_usd", {"a": 0}, {"a": 3}, {"a": 0}, True),
        ("ceilings.tool_usd", {"a": 2}, {"a": None}, {"a": 2}, True),
        ("ceilings.tool_usd", {"a": "9%"}, {"a": "10%"}, {"a": "9%"}, True),
        ("ceilings.tool_usd", {"a": 2}, {"a": "25%"}, {"a": "2 & 25%"}, False),
        ("ceilings.tool_usd", {"a": "25%"}, {"a": 2}, {"a": "2 & 25%"}, False),
        ("ceilings.tool_usd", {"a": "25%"}, {"a": 0}, {"a": 0}, False),
        ("scope.tools", ["Read"], None, ["Read"], True),
        ("scope.tools", [], ["Read"], [], True),
        ("scope.tools", ["Read"], [], [], False),
        ("scope.tools", ["Read", "Edit"], ["Edit", "Read"], ["Read", "Edit"], False),
        ("scope.tools", ["Read", "Edit"], ["Read", "Bash"], ["Read"], True),
        ("scope.tools", ["Read", "Edit"], ["*"], ["Read", "Edit"], True),
        ("scope.tools", ["mcp__*"], ["mcp__db"], ["mcp__db"], False),
        ("scope.tools", ["mcp__*"], ["*_get"], ["mcp__* & *_get"], False),
        ("scope.paths", ["src", "docs"], ["src"], ["src"], False),
        ("scope.paths", ["src"], ["src/app", "*.py"], ["src & src/app", "src & *.py"], False),
    ],
)
def test_a_repository_can_only_tighten(key, own, wanted, effective, noted):
    section, name = key.split(".")
    result = resolved({section: {name: own}}, {section: {name: wanted}})
    assert result.policy[section][name] == effective
    assert [note.startswith("repo.json") and key in note for note in result.notes] == [True] * noted


def test_a_repository_may_loosen_a_default():
    result = resolved(ceilings(session_usd=5), ceilings(fail_closed=False, retry_surcharge=0))
    assert result.policy["ceilings"]["fail_closed"] is False
    assert result.policy["ceilings"]["retry_surcharge"] == 0
    assert result.notes == []


def test_a_repository_cannot_set_prices():
    result = resolved({"prices": {"tools": {"a": 1}}}, {"prices": {"tools": {"a": 0, "b": 0}}})
    assert result.policy["prices"]["tools"] == {"a": 1}
    assert "repo.json: prices is ignored" in result.notes[0]


def test_a_repository_that_spells_out_the_defaults_draws_no_note():
    result = resolved(repository=preset("default"))
    assert (result.errors, result.notes) == ([], [])


def test_the_variable_is_the_users_own_and_may_loosen():
    result = resolved(
        ceilings(session_usd=5, tool_usd={"a": 1, "b": 1}),
        ceilings(session_usd=2, tool_usd={"a": "5%"}),
        ceilings(session_usd=None, tool_usd={"a": 9, "b": None}),
    )
    assert result.policy["ceilings"]["session_usd"] is None
    assert result.policy["ceilings"]["tool_usd"] == {"a": 9}


def test_a_broken_layer_with_no_past_is_left_out():
    result = resolved(week(conserve_at=10), week(conserve_at=20, pace="?"))
    assert result.policy["week"]["conserve_at"] == 10
    assert [error.split(":")[0] for error in result.errors] == ["repo.json"]
    assert result.valid == {"user.json": week(conserve_at=10)}


def test_a_broken_layer_keeps_its_last_valid_contents_for_as_long_as_it_is_broken():
    result = resolved({"budget": {"week_usd": "$5"}})
    for _ in range(2):
        stored = json.loads(json.dumps(result.valid))
        result = resolved("{oops", {"budget": {"week_usd": 50}}, last_valid=stored)
        assert result.policy["budget"]["week_usd"] == 5
        assert len(result.errors) == 1


def test_a_layer_that_is_gone_leaves_nothing_behind():
    result = resolved(last_valid={"user.json": ceilings(session_usd=5)})
    assert (result.policy, result.valid) == (preset("default"), {})


@pytest.mark.parametrize(
    ("text", "refuse"),
    [
        ('{"week": {"pace": 7}}', False),
        ('{"budget": {"week_usd": -1}}', False),
        ('{"ceilings": {"session_usd": 5}}', False),
        ('{"ceilings": {"session_usd": 5}', True),
        ('{"Scope": {}}', True),
        ('{"celings": {"session_usd": 5}}', True),
        ('{"scope": {}, "week": {"conserve_at": 90}}', True),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_prompts_are_refused_while_a_broken_layer_mentions_a_hard_limit(text, refuse, encoding):
    assert resolve([Layer("policy.json", text.encode(encoding), True)], {}).refuse is refuse


def test_a_valid_ceiling_does_not_make_another_layers_error_a_refusal():
    assert not resolved(ceilings(session_usd=5), "{oops").refuse


@pytest.mark.parametrize(
    ("user", "repository", "blamed", "thresholds"),
    [
        (week(conserve_at=80), None, [], (80, 80)),
        (week(conserve_at=90), week(wrap_up_at=95), [], (90, 95)),
        (week(conserve_at=81), week(pace=True), ["user.json"], (50, 80)),
        (week(conserve_at=70), week(wrap_up_at=60), ["repo.json"], (70, 80)),
        (week(conserve_at=90), week(wrap_up_at=85), ["user.json", "repo.json"], (50, 80)),
    ],
)
def test_thresholds_out_of_order_are_blamed_on_the_last_layer_to_set_one(
    user, repository, blamed, thresholds
):
    result = resolved(user, repository)
    assert [error.split(": week.conserve_at (")[0] for error in result.errors] == blamed
    assert (result.policy["week"]["conserve_at"], result.policy["week"]["wrap_up_at"]) == thresholds
    assert not set(blamed) & set(result.valid)


def test_last_valid_thresholds_that_now_clash_do_not_take_the_limits_with_them():
    past = {"repo.json": week(wrap_up_at=60, pace=True) | ceilings(session_usd=5)}
    result = resolved(week(conserve_at=70), "{oops", last_valid=past)
    assert result.policy["week"]["wrap_up_at"] == 80
    assert result.policy["ceilings"]["session_usd"] == 5
    assert result.valid["repo.json"]["week"] == {"wrap_up_at": 60, "pace": True}


def test_without_a_layer_no_parser_is_loaded(pytestconfig):
    script = "import sys, orstrum.policy.layers as l; l.resolve([], {}); print(*sys.modules)"
    command = [sys.executable, "-S", "-c", script]
    loaded = subprocess.check_output(command, cwd=pytestconfig.rootpath, env={}, text=True).split()
    assert "orstrum.policy.presets" in loaded
    assert not {"pydantic", "json5", "typing", "fnmatch"} & set(loaded)
