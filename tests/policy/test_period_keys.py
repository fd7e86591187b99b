"""The period ceilings' keys, among them the nested ones, in layers and in broken files."""

import json
import subprocess

import pytest

from orstrum.policy.discover import Layer, Owner
from orstrum.policy.layers import resolve
from tests.support.cli import REPOSITORY, write


def layer(owner, contents):
    text = contents if isinstance(contents, str) else json.dumps(contents)
    return Layer(owner.name.lower(), text.encode(), owner)


def project_of(**keys):
    return {"ceilings": {"project": keys}}


@pytest.mark.parametrize(
    ("lower", "upper", "wanted", "effective", "note"),
    [
        (Owner.SYSTEM, Owner.USER, None, 5, "nothing can loosen it"),
        (Owner.SYSTEM, Owner.RUN, 9, 5, "nothing can loosen it"),
        (Owner.USER, Owner.REPOSITORY, 9, 5, "can only tighten it"),
        (Owner.USER, Owner.REPOSITORY, None, 5, "can only tighten it"),
        (Owner.USER, Owner.REPOSITORY, 2, 2, ""),
        (Owner.USER, Owner.RUN, 9, 9, "it lifts ceilings.project.day_usd"),
    ],
)
def test_a_projects_ceiling_obeys_the_layering_rules(lower, upper, wanted, effective, note):
    below = layer(lower, project_of(day_usd=5, week_usd=20))
    result = resolve([below, layer(upper, project_of(day_usd=wanted, month_usd=70))], {})
    assert dict(result.policy.ceilings.project) == {
        "day_usd": effective,
        "week_usd": 20,
        "month_usd": 70,
    }
    assert len(result.notes) == bool(note)
    assert note in "".join(result.notes)


def test_a_repository_cannot_switch_fail_closed_off_under_the_users_project_ceiling():
    repository = layer(Owner.REPOSITORY, {"ceilings": {"fail_closed": False}})
    assert resolve([layer(Owner.USER, project_of(month_usd=5)), repository], {}).policy.fails_closed


def test_a_sound_project_ceiling_holds_beside_a_fault_elsewhere():
    result = resolve([layer(Owner.USER, project_of(week_usd=5) | {"week": {"pace": 7}})], {})
    assert (result.policy.ceilings.project.week_usd, result.refuse) == (5, False)


@pytest.mark.parametrize(
    ("text", "refuse", "said"),
    [
        ('{"ceilings": {"week_usd": 5}', True, "ends early"),
        ('{"ceilings": {"project": {"week_usd": 5}}', True, "ends early"),
        ('{"ceilings": {"project": {"week_usd": null}}', False, "ends early"),
        ('{"budget": {"week_usd": 5}', False, "ends early"),
        ('{"budget" {"week_usd": 5}}', False, "line 1"),
        ('{"budget": {"weekly_usd": 5}}', False, "Did you mean week_usd?"),
        ('{"budgets": {"week_usd": 5}}', False, "Did you mean budget?"),
        ('{"ceilings": {"daily_usd": 5}}', True, "Did you mean day_usd?"),
        ('{"ceilings": {"project": {"monthly_usd": 5}}}', True, "Did you mean month_usd?"),
        ('{"ceilings": {"project": {"day_usd": -5}}}', True, "ceilings.project.day_usd is -5"),
        ('{"ceilings": {"project": 5}}', True, "ceilings.project is 5, which is not an object"),
        ('{"ceilings": {"project_day_usd": 5}}', True, '{"project": {"day_usd": ...}}?'),
        ('{"project.week_usd": 5}', True, 'mean "ceilings": {"project": {"week_usd": ...}}?'),
        ('{"project": {"week_usd": 5}}', True, 'Did you mean "ceilings": {"project": ...}?'),
        ('{"project": {"name": "shop"}}', False, "it has no key that a policy has"),
        ('{"week_usd": 5}', True, '"budget": {"week_usd": ...} or "ceilings": {"week_usd": ...}'),
        ('{"budget": {"day_usd": 5}}', True, 'Did you mean "ceilings": {"day_usd": ...}?'),
    ],
)
def test_a_broken_file_refuses_prompts_only_where_a_ceiling_is_in_doubt(text, refuse, said):
    result = resolve([layer(Owner.USER, text)], {})
    assert result.refuse is refuse
    assert said in result.errors[0]


@pytest.mark.parametrize(
    ("policy", "limited"),
    [
        ({"ceilings": {"week_usd": 5}}, True),
        (project_of(day_usd=None, week_usd="$5"), True),
        ({"ceilings": {"project": {"day_usd": None}, "month_usd": 5}}, True),
        ({**project_of(week_usd=None), "budget": {"week_usd": 5}}, False),
        ({"budget": {"week_usd": 5}}, False),
    ],
)
def test_the_launcher_sees_a_period_ceiling_without_python(project, policy, limited):
    write(project / ".orstrum/policy.json", policy)
    done = subprocess.run([REPOSITORY / "hooks/limited", project], capture_output=True)
    assert (done.returncode == 0) is limited
