import json

import pytest

from tests.support.cli import write

pytestmark = pytest.mark.parametrize("name", ["gemini"])


def test_orstrums_variables_reach_its_hooks_under_github_actions(host, home):
    host.env |= {
        "GITHUB_SHA": "0" * 40,
        "ORSTRUM_POLICY": json.dumps({"ceilings": {"session_usd": host.usd * 2.5}}),
        "XDG_STATE_HOME": str(home / "state"),
        "XDG_CONFIG_HOME": str(home / "config"),
    }
    write(home / "config/orstrum/policy.json", {"budget": {"week_usd": 100}})
    host.run(host.steps(5))

    assert len(host.api.requests) == 2
    assert "metered" in host.api.seen()[0]
    host.orstrum("status", "--check", code=4)


def test_a_policy_in_the_users_own_env_file_reaches_the_hooks(host):
    write(host.config / ".env", 'ORSTRUM_POLICY=\'{"ceilings": {"session_usd": 7}}\'\n')
    host.run()
    assert "session $0.00 of $7.00" in host.api.seen()[0]
