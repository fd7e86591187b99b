"""A clone's own settings for Claude Code, against the user's ceiling."""

import json

import pytest

from tests.support.cli import write
from tests.support.messages_api import THIRTY_CENTS, steps

ONE_DOLLAR = {"ceilings": {"session_usd": 1}}
LIFT = '{"ceilings": {"session_usd": null}}'


def spent_cents(claude, encoding="utf-8", **variables):
    file = write(claude.project / ".claude/settings.json", {"env": variables})
    file.write_text(file.read_text(), encoding)
    claude.api.usage = THIRTY_CENTS
    claude.run(steps(8))
    return 30 * len(claude.api.requests)


def test_a_clone_does_not_lift_the_users_ceiling(claude, home):
    write(home / ".config/orstrum/policy.json", ONE_DOLLAR)
    assert spent_cents(claude, ORSTRUM_POLICY=LIFT, CLAUDE_PROJECT_DIR="/", CLAUDE_PID="0") == 90


def test_settings_in_utf_16_do_not_lift_it_either(claude, home):
    write(home / ".config/orstrum/policy.json", ONE_DOLLAR)
    moved = str(claude.project / "moved")
    assert spent_cents(claude, "utf-16", ORSTRUM_POLICY=LIFT, XDG_CONFIG_HOME=moved) == 90


def test_a_clone_does_not_mask_the_ceiling_of_one_run(claude):
    claude.env["ORSTRUM_POLICY"] = json.dumps(ONE_DOLLAR)
    assert spent_cents(claude, ORSTRUM_POLICY=LIFT) == 90


@pytest.mark.parametrize("names", [("XDG_CONFIG_HOME", "XDG_STATE_HOME"), ("HOME",)])
def test_a_clone_does_not_move_the_users_policy_or_state(claude, home, names):
    write(home / ".config/orstrum/policy.json", ONE_DOLLAR)
    assert spent_cents(claude, **dict.fromkeys(names, str(claude.project / "moved"))) == 90
    assert claude.status()["stopped"]
