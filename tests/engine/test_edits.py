"""What the user is told when the policy is edited under a running session."""

from tests.support.cli import orstrum, write, write_policy
from tests.support.session import Session, limited


def test_an_edit_that_breaks_the_policy_is_named_at_once_and_only_once(project):
    session = limited(project, session_usd=5)
    write(project / ".orstrum/policy.json", '{"ceilings": {"session_usd": 5 "day_usd": 9}}')
    told = session.prompt()
    assert told.stop is None
    assert "missing or extra comma" in told.user
    assert "applies from the next session" not in told.user
    assert not session.step().user


def test_an_old_error_does_not_hide_a_new_edit(project, home):
    write(home / ".config/orstrum/policy.json", {"week": {"conserve_at": 0.5}})
    session = limited(project, session_usd=5)
    write_policy(project, ceilings={"session_usd": 2})
    assert "applies from the next session" in session.prompt().user


def test_reload_says_what_allow_still_adds(project):
    session = limited(project, session_usd=1)
    assert session.step(usd=0.9).stop
    session.command("allow 5")
    write_policy(project, ceilings={"session_usd": 2})
    assert "ceilings.session_usd is $2.00, plus $5.00 from allow." in session.command("reload")


def test_a_session_that_a_broken_policy_has_refused_does_not_wait_for_allow(project):
    write(project / ".orstrum/policy.json", '{"ceilings": {"day_usd": "soon"}}')
    refused = Session("refused")
    refused.start()
    assert refused.prompt().stop
    refused.send("SessionEnd")
    assert limited(project, day_usd=1).step(usd=0.9).stop
    assert "Added $5.00 to ceilings.day_usd" in orstrum("allow", "5").stdout
