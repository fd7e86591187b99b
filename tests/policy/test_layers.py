"""Several layers: who wins, what a repository may change, and what a broken layer leaves."""

import json

import pytest
from msgspec.structs import replace

from orstrum.core.model.policy import PolicyFile
from orstrum.policy.discover import Layer, Owner
from orstrum.policy.layers import resolve
from orstrum.policy.presets import preset

DEFAULT = preset("default").as_json()


def resolved(user=None, repository=None, variable=None, last_valid=None, system=None):
    """The resolution, with its policy and its last valid contents as plain JSON."""
    given = [
        ("system.json", Owner.SYSTEM, system),
        ("user.json", Owner.USER, user),
        ("repo.json", Owner.REPOSITORY, repository),
        ("ORSTRUM_POLICY", Owner.RUN, variable),
    ]
    layers = [
        Layer(name, (text if isinstance(text, str) else json.dumps(text)).encode(), owner)
        for name, owner, text in given
        if text
    ]
    past = {name: PolicyFile.model_validate(each) for name, each in (last_valid or {}).items()}
    result = resolve(layers, past)
    valid = {k: v.model_dump(mode="json", exclude_unset=True) for k, v in result.valid.items()}
    return replace(result, policy=result.policy.as_json(), valid=valid)


def week(**keys):
    return {"week": keys}


def ceilings(**keys):
    return {"ceilings": keys}


def test_no_layer_gives_the_default_preset():
    result = resolved()
    assert result.policy == DEFAULT
    assert (result.errors, result.notes, result.refuse, result.valid) == ([], [], False, {})


def test_a_later_layer_wins_key_by_key():
    result = resolved(
        week(conserve_at=10, pace=True),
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
        ("week.conserve_at", 35, 50, 35, True),
        ("week.wrap_up_at", 70, 60, 60, False),
        ("week.wrap_up_min_hours_to_reset", 24, 200, 24, True),
        ("week.pace", False, True, False, True),
        ("week.pace", True, False, True, True),
        ("five_hour.pause_at", 80, 100, 80, True),
        ("five_hour.enforce", True, False, True, True),
        ("five_hour.resume", False, True, False, True),
        ("loop.failing_edits", 2, 9, 2, True),
        ("loop.block_ignored", True, False, True, True),
        ("tampering.enabled", True, False, True, True),
        ("tampering.enabled", False, True, True, False),
        ("bloat.context_tokens", 200, 100, 100, False),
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
        ("ceilings.tool_usd", {"a": 2}, {"a": "25%"}, {"a": {"usd": 2, "percent": 25}}, False),
        ("ceilings.tool_usd", {"a": "25%"}, {"a": 2}, {"a": {"usd": 2, "percent": 25}}, False),
        ("ceilings.tool_usd", {"a": "25%"}, {"a": 0}, {"a": 0}, False),
        ("scope.tools", ["Read"], None, ["Read"], True),
        ("scope.tools", [], ["Read"], [], True),
        ("scope.tools", ["Read"], [], [], False),
        ("scope.tools", ["Read", "Edit"], ["Edit", "Read"], ["Read", "Edit"], False),
        (
            "scope.tools",
            ["Read", "Edit"],
            ["Read", "Bash"],
            [["Read", "Edit"], ["Read", "Bash"]],
            True,
        ),
        ("scope.tools", ["Read", "Edit"], ["*"], [["Read", "Edit"], ["*"]], True),
        ("scope.tools", ["mcp__*"], ["mcp__db"], [["mcp__*"], ["mcp__db"]], False),
        ("scope.tools", ["mcp__*"], ["*_get"], [["mcp__*"], ["*_get"]], True),
        ("scope.paths", ["src", "docs"], ["src"], ["src"], False),
        ("scope.paths", ["src"], ["src/app", "*.py"], [["src"], ["src/app", "*.py"]], True),
    ],
)
@pytest.mark.parametrize(
    ("below", "above"),
    [("user", "repository"), ("system", "user"), ("system", "repository"), ("system", "variable")],
)
def test_a_bound_layer_can_only_tighten(key, own, wanted, effective, noted, below, above):
    section, name = key.split(".")
    result = resolved(**{below: {section: {name: own}}, above: {section: {name: wanted}}})
    assert result.policy[section][name] == effective
    assert [key in note for note in result.notes] == [True] * noted


def test_a_repository_may_loosen_a_default():
    result = resolved(week(pace=True), ceilings(fail_closed=False, retry_surcharge=0))
    assert result.policy["ceilings"]["fail_closed"] is False
    assert result.policy["ceilings"]["retry_surcharge"] == 0
    assert result.notes == []


@pytest.mark.parametrize("limit", [ceilings(tool_usd={"a": 0}), {"scope": {"tools": []}}])
@pytest.mark.parametrize("whose", ["system", "user", "variable"])
def test_a_repository_cannot_switch_fail_closed_off_under_anothers_limit(whose, limit):
    result = resolved(repository=ceilings(fail_closed=False), **{whose: limit})
    assert result.policy["ceilings"]["fail_closed"] is True
    assert "ceilings.fail_closed" in result.notes[0]


def test_the_systems_limits_are_not_loosened_through_other_keys():
    free = {"prices": {"models": {"gpt-5.5": {"input": 0, "output": 0}}}}
    result = resolved(
        week(pace=True) | ceilings(fail_closed=False) | free,
        system=week(conserve_at=20) | ceilings(session_usd=5),
    )
    assert result.policy == resolved(week(conserve_at=20) | ceilings(session_usd=5)).policy
    assert "week.pace, ceilings.fail_closed, prices.models.gpt-5.5" in result.notes[0]


def test_a_repository_cannot_set_usage():
    result = resolved(repository={"usage": {"refresh_minutes": 0}})
    assert result.policy["usage"] == {"refresh_minutes": 15}
    assert "repo.json: usage is ignored" in result.notes[0]


def test_a_repository_cannot_set_prices():
    result = resolved({"prices": {"tools": {"a": 1}}}, {"prices": {"tools": {"a": 0, "b": 0}}})
    assert result.policy["prices"]["tools"] == {"a": 1}
    assert "repo.json: prices is ignored" in result.notes[0]


def test_a_repository_that_spells_out_the_defaults_draws_no_note():
    result = resolved(repository=DEFAULT)
    assert (result.errors, result.notes) == ([], [])


def test_the_variable_is_the_users_own_and_may_loosen():
    result = resolved(
        ceilings(session_usd=5, tool_usd={"a": 1, "b": 1}),
        ceilings(session_usd=2, tool_usd={"a": "5%"}),
        ceilings(session_usd=None, tool_usd={"a": 9, "b": None}),
    )
    assert result.policy["ceilings"]["session_usd"] is None
    assert result.policy["ceilings"]["tool_usd"] == {"a": 9}
    assert result.notes == [
        "ORSTRUM_POLICY: it lifts ceilings.session_usd, ceilings.tool_usd.a, ceilings.tool_usd.b"
        " for this run."
    ]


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
    assert (result.policy, result.valid) == (DEFAULT, {})


@pytest.mark.parametrize(
    ("text", "refuse"),
    [
        ('{"week": {"pace": 7}}', False),
        ('{"budget": {"week_usd": -1}}', False),
        ('{"ceilings": {"session_usd": 5}}', False),
        ('{"ceilings": {"session_usd": 5}', True),
        ('{"Scope": {}}', True),
        ('{"celings": {"session_usd": 5}}', True),
        ('{"ceilings": {"daily_usd": 5}}', True),
        ('{"budget": {"session_usd": 5}}', True),
        ('{"limits": {"session_usd": 5}}', True),
        ('{"scope": {"paths": ["src"', True),
        ('{"ceilings": {"session_usd": 5}, "week": {"conserve_at": 0.9}}', False),
        ('{"week": {"pace": true // the scope, "ceilings": {"session_usd": 5}', False),
        ('{"ceilings": {"session_usd": null, "fail_closed": true}, "week": {oops', False),
        ('{ # the scope of it\n"week": {}}', False),
        ('{"prices": {"tools": {"scope": -1}}}', False),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_prompts_are_refused_only_while_a_limit_is_in_doubt(text, refuse, encoding):
    assert resolve([Layer("policy.json", text.encode(encoding), Owner.USER)], {}).refuse is refuse


def test_a_valid_ceiling_does_not_make_another_layers_error_a_refusal():
    assert not resolved(ceilings(session_usd=5), "{oops").refuse


def test_a_sound_limit_holds_beside_a_fault_elsewhere_in_its_file():
    result = resolved(week(conserve_at=0.9) | ceilings(session_usd=5))
    assert (result.policy["ceilings"]["session_usd"], result.refuse) == (5, False)


def test_a_broken_file_does_not_raise_its_last_valid_limit():
    past = {"user.json": ceilings(session_usd=5)}
    result = resolved(week(conserve_at=0.9) | ceilings(session_usd=50), last_valid=past)
    assert (result.policy["ceilings"]["session_usd"], result.valid) == (5, past)


@pytest.mark.parametrize(
    ("user", "repository", "thresholds", "noted"),
    [
        (week(conserve_at=80), None, (80, 80), False),
        (week(wrap_up_at=40), None, (40, 40), False),
        (week(conserve_at=90), week(wrap_up_at=95), (90, 95), False),
        (week(conserve_at=70), week(wrap_up_at=60), (60, 60), False),
        (week(conserve_at=81), None, (80, 80), True),
        (week(wrap_up_at=60), week(conserve_at=70), (60, 60), True),
    ],
)
def test_a_lower_wrap_up_at_pulls_conserve_at_down(user, repository, thresholds, noted):
    result = resolved(user, repository)
    assert (result.policy["week"]["conserve_at"], result.policy["week"]["wrap_up_at"]) == thresholds
    assert (result.errors, bool(result.notes)) == ([], noted)


def test_one_file_with_its_thresholds_out_of_order_is_an_error():
    (error,) = resolved(week(conserve_at=90, wrap_up_at=85)).errors
    assert error.startswith("user.json: week.conserve_at (90) is above week.wrap_up_at (85)")
