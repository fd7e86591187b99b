from tests.support.cli import write_policy
from tests.support.interpreter import behind_a_script
from tests.support.messages_api import bash, steps


def test_a_missing_python_ends_the_turn_and_refuses_a_new_session(claude):
    behind_a_script(claude.config / "skills/orstrum/hooks", claude.project / "python")
    policy = write_policy(claude.project, ceilings={"session_usd": 50})
    claude.run([bash("rm python"), *steps(2)])
    assert len(claude.api.requests) == 1

    refused = claude.run(steps(2))
    assert len(claude.api.requests) == 1
    assert "A ceiling or scope is set" in refused.shown
    claude.orstrum("status", "--check", "--session", refused.session, code=4)

    policy.unlink()
    claude.run(steps(2))
    assert len(claude.api.requests) == 4
