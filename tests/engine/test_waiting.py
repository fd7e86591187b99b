import subprocess
import time

import pytest

from orstrum.engine import waiting
from orstrum.engine.visit import Visit
from orstrum.hosts.claude import events
from orstrum.invocation import Invocation
from tests.support.cli import write_policy
from tests.support.session import HOUR, Session


@pytest.fixture
def session(project, clock):
    write_policy(project, five_hour={"resume": True})
    session = Session()
    session.step(five_hour=95)
    return session


@pytest.fixture
def wait(monkeypatch, session, clock):
    """End the turn and wait, doing one of `meanwhile` in each nap."""

    def wait(*meanwhile):
        naps = iter(meanwhile)
        monkeypatch.setattr(time, "sleep", lambda seconds: next(naps)())
        payload = {"hook_event_name": "Stop", "session_id": session.id}
        session.send("Stop")
        return waiting.after_turn(
            Visit(Invocation.current()), events.parse(payload, Invocation.current(), clock.now)
        )

    return wait


def test_the_wait_follows_the_wall_clock_through_a_laptops_sleep(wait, clock):
    assert "mode normal" in wait(lambda: None, lambda: clock.advance(9 * HOUR))


@pytest.mark.parametrize(
    "act", [Session.prompt, lambda s: s.send("SessionEnd"), lambda s: s.command("off")]
)
def test_the_wait_ends_without_waking(wait, session, act):
    assert wait(lambda: act(session)) is None


def test_a_notification_is_not_the_user_speaking(wait, session, clock):
    assert wait(lambda: session.prompt("<task-notification>"), lambda: clock.advance(3 * HOUR))


def test_of_two_waits_only_the_later_wakes(wait, clock):
    later = []
    assert wait(lambda: later.append(wait(lambda: clock.advance(3 * HOUR)))) is None
    assert "reopened" in later[0]


def test_a_host_that_was_killed_is_not_waited_for(wait, monkeypatch):
    with subprocess.Popen(["true"]) as host:
        monkeypatch.setenv("CLAUDE_PID", str(host.pid))
    assert wait() is None


def test_a_turn_that_never_heard_of_the_pause_was_finished(wait, session):
    session.step(five_hour=10)
    session.sample(five_hour=95)
    assert wait() is None


def test_the_user_sees_the_line_with_the_prompt_that_wakes_the_session(wait, session, clock):
    wait(lambda: clock.advance(3 * HOUR))
    assert "mode normal" in session.prompt("<task-notification>").user


def test_a_scheduled_prompt_is_not_the_user_speaking(wait, session, clock):
    session.figures["promptOrigin"] = "scheduled-trigger"
    assert wait(session.prompt, lambda: clock.advance(3 * HOUR))


def test_resume_can_be_turned_off_and_on_within_a_pause(wait, session, project, clock):
    def reload(resume):
        write_policy(project, five_hour={"resume": resume})
        return session.command("reload")

    assert wait(lambda: reload(False)) is None
    assert "send it one prompt" in reload(True)
    session.prompt()
    assert wait(lambda: clock.advance(3 * HOUR))
