"""`session_week_percent`: each rise of the week goes to the sessions that spent for it."""

import pytest

from orstrum.store import database, week_shares
from tests.support.cli import orstrum, write_policy
from tests.support.session import HOUR, Session

pytestmark = pytest.mark.usefixtures("clock")


def started(id="s1"):
    session = Session(id)
    session.start()
    return session


def request(session, usd, week, agent=None):
    """Return the stop, or else make the request."""
    if stop := session.ask(agent).stop:
        return stop
    session.sample(week=week)
    session.respond(agent=agent, usd=usd)
    session.answer(agent, usd)
    session.send("PostToolBatch", agent_id=agent, tool_calls=[])
    return None


def points(session):
    with database.connect() as db:
        return week_shares.points(db, [session.id])


def test_a_rise_is_shared_by_spend_and_a_subagents_goes_to_its_session():
    one = started("one")
    other = started("other")
    request(one, 1, week=10)
    request(one, 1, week=10)
    request(one, 2, week=10, agent="helper")
    request(other, 1, week=18)
    assert (points(one), points(other)) == (6, 2)


@pytest.mark.parametrize("in_step", [True, False], ids=["in step", "by turns"])
def test_overlapping_requests_are_charged_by_spend_whichever_answer_comes_first(in_step):
    """The week counts a request from its start, and a point costs a dollar."""
    costs = {started("dear"): 3, started("cheap"): 1}
    request(started("earlier"), 1, week=10)
    week = 10
    shown = {}

    def begin(session):
        nonlocal week
        session.ask()
        week += costs[session]
        shown[session] = week

    def end(session):
        session.sample(week=shown.pop(session))
        session.answer(usd=costs[session])

    for _ in range(4):
        for session in costs:
            if session in shown:
                end(session)
            begin(session)
        if in_step:
            for session in reversed(costs):
                end(session)
    for session in list(shown):
        end(session)
    assert [points(session) for session in costs] == pytest.approx([12, 4])


def test_the_request_that_would_pass_the_ceiling_is_not_made(project):
    write_policy(project, ceilings={"session_week_percent": 7})
    session = started()
    other = started("other")
    assert not any(request(session, 1, week) for week in (10, 12, 14, 16))
    stop = session.ask().stop
    assert "session_week_percent: 6% of 7% is spent" in stop
    assert "allow 5 adds 5% of the week" in stop
    assert not request(other, 1, week=18)

    assert "which is now 9%" in session.command("allow 2")
    assert not request(session, 1, week=20)
    assert session.ask().stop


def test_a_rounded_figure_that_rises_early_does_not_make_points_look_cheap(project):
    write_policy(project, ceilings={"session_week_percent": 3})
    session = started()
    request(session, 0.01, week=10)
    request(session, 0.01, week=11)
    assert not any(request(session, 0.5, week=11) for _ in range(5))


def test_what_another_device_used_in_a_break_is_not_charged(project, clock):
    write_policy(project, ceilings={"session_week_percent": 10})
    session = started()
    for week in (10, 11, 12):
        request(session, 1, week)
    clock.advance(HOUR)
    request(session, 1, week=40)
    assert points(session) == 2.5
    assert not session.ask().stop


def let_another_device_make_points_look_cheap():
    earlier = started("earlier")
    request(earlier, 0.05, week=30)
    request(earlier, 0.05, week=33)


def test_spend_that_raises_no_figure_corrects_the_price_of_a_point(project):
    let_another_device_make_points_look_cheap()
    write_policy(project, ceilings={"session_week_percent": 10})
    session = started()
    assert [request(session, 0.5, week=33) for _ in range(5)] == [None] * 5
    assert "mode normal" in session.command("status")


def test_the_price_of_a_point_refuses_no_request_under_an_unused_ceiling(project, clock):
    session = Session()
    session.respond(usd=0.5, cache_read_input_tokens=150_000)
    clock.advance(2 * HOUR)
    let_another_device_make_points_look_cheap()
    write_policy(project, ceilings={"session_week_percent": 10})
    session.start("resume")
    assert not session.ask().stop


def test_points_outlast_the_weeks_reset(project, clock):
    write_policy(project, ceilings={"session_week_percent": 2})
    session = started()
    for week in (10, 11, 12):
        request(session, 1, week)
    clock.advance(100 * HOUR)
    assert session.ask().stop


def test_a_request_across_a_reset_gets_no_more_points_than_there_were():
    session = started()
    request(session, 0.01, week=10)
    request(session, 0.01, week=90)  # nearly all of this rise was another device's
    before = points(session)
    request(session, 1, week=1)
    assert points(session) - before == 10 + 1


def test_an_api_user_is_told_once_that_it_cannot_hold(project):
    write_policy(project, ceilings={"session_week_percent": 5})
    session = Session(ANTHROPIC_API_KEY="made-up")
    start = session.start()
    assert "ceilings.session_week_percent cannot hold" in start.user
    assert "session week" not in start.line
    assert "cannot hold" not in session.prompt().user
    assert points(session) is None


@pytest.mark.parametrize(("week", "told"), [(None, 1), (10, 0)])
def test_a_subscriber_is_told_only_if_no_figure_comes(project, week, told):
    write_policy(project, ceilings={"session_week_percent": 5})
    session = Session()
    replies = [session.start(), session.prompt(), *(session.step(week=week) for _ in range(5))]
    assert sum("cannot hold" in reply.user for reply in replies) == told


def test_a_week_that_has_reset_is_not_called_unmeasured(project, clock):
    write_policy(project, ceilings={"session_week_percent": 5})
    session = Session()
    session.start(), session.prompt(), session.step(week=10)
    clock.advance(4 * 86400)
    assert "cannot hold" not in session.prompt().user


def test_the_burn_alert_takes_no_points_for_dollars(project):
    write_policy(project, ceilings={"session_week_percent": 50, "alert_usd_per_minute": 0.3})
    session = started()
    request(session, 1, week=10)
    session.ask()
    session.sample(week=21)
    session.respond(usd=1)
    session.answer(usd=1)
    # The 39 points that are left cost ten cents each, and the pace is 40 cents a minute.
    assert "in about 10 min" in session.send("PostToolBatch", tool_calls=[]).user


@pytest.fixture
def stopped_and_ended(project):
    write_policy(project, ceilings={"session_week_percent": 2})
    session = started()
    assert any(request(session, 0.3, week) for week in range(40, 50))
    session.send("SessionEnd")
    return session


def test_a_session_that_is_resumed_on_an_api_key_uses_no_points(stopped_and_ended):
    session = Session(ANTHROPIC_API_KEY="made-up")
    session.start("resume")
    session.prompt()
    assert not session.ask().stop


def test_the_way_to_resume_a_stopped_session_begins_with_allow(stopped_and_ended):
    advice = "orstrum allow 5 --session s1, then claude --resume s1"
    assert advice in " ".join(orstrum("why").stdout.split())
