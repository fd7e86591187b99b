"""Which figure a session believes, with other sessions reporting too."""

import pytest

from orstrum.engine import jobs, refresh
from orstrum.hosts.claude import ask_usage, locations, readings
from orstrum.invocation import Invocation
from tests.support.session import DAY, HOUR, Session, iso

pytestmark = pytest.mark.usefixtures("clock")


def fields(id="new", **options):
    """The fields of the line that a new session starts with."""
    line = Session(id, **options).start().line
    return line.removeprefix("Orstrum budget: ").removesuffix(" (orstrum skill).")


def answer(monkeypatch, clock, **rate_limits):
    monkeypatch.setattr(ask_usage, "ask", lambda _: readings.from_answer(rate_limits, clock.now))
    refresh.main("claude", locations.config_dir(Invocation.current()), "")


def test_a_missing_window_is_unknown_and_an_empty_report_changes_nothing():
    session = Session()
    session.redraw(week=63)
    session.redraw(api_ms=1)
    assert fields() == "week 63% · 5h ? · measured · mode conserve"


def test_zero_with_no_reset_is_a_figure():
    session = Session()
    session.resets["five_hour"] = None
    assert session.redraw(five_hour=0) == "normal · week ? · 5h 0%"


@pytest.mark.parametrize(
    ("percent", "shown"),
    [
        *((bad, "?") for bad in (1790000000, 900, -1, float("nan"), True, "many", [1])),
        (1, "1%"),
        (14.000000000000002, "14%"),
        (56.99999999999999, "57%"),
        (101, "101%"),
    ],
)
def test_impossible_figures_are_dropped_and_not_clamped(percent, shown):
    assert Session().redraw(week=percent).endswith(f"week {shown} · 5h ?")


def test_a_five_hour_reset_that_is_days_away_is_dropped(clock):
    session = Session()
    session.resets["five_hour"] = clock.now + 3 * DAY
    assert session.redraw(five_hour=95) == "normal · week ? · 5h ?"


@pytest.mark.parametrize("seen_before", [True, False])
def test_an_idle_sessions_stale_figure_never_replaces_a_fresh_one(clock, seen_before):
    idle, busy = Session("idle"), Session("busy")
    if seen_before:
        idle.redraw(five_hour=40)
    busy.step(five_hour=91)
    clock.advance(60)
    assert idle.redraw(five_hour=40).startswith("pause · week ? · 5h 91%")
    assert fields() == "week ? · 5h 91% · measured · mode pause"


def test_a_bridge_that_repeats_itself_is_not_news(clock):
    idle, busy = Session("idle"), Session("busy")
    idle.sample(five_hour=40)
    busy.step(five_hour=91)
    assert idle.prompt().mode == "pause"


def test_a_real_drop_is_accepted_and_stays():
    idle, busy = Session("idle"), Session("busy")
    idle.redraw(week=85)
    assert busy.step(week=2).mode == "normal"
    assert idle.redraw(week=85) == "normal · week 2% · 5h ?"


def test_a_drop_of_a_point_or_two_is_only_reordering():
    session = Session()
    assert session.step(week=50).mode == "conserve"
    assert session.step(week=49) == {}


def test_a_pause_ends_by_the_clock_and_leaves_the_week(clock):
    session = Session()
    session.step(week=63, five_hour=95)
    clock.advance(2 * HOUR - 60)
    assert session.prompt() == {}
    clock.advance(120)
    assert "week 63% · 5h ? · estimated · mode conserve" in session.prompt().line


def test_a_pause_with_no_reset_ends_after_five_hours(clock):
    session = Session()
    session.resets["five_hour"] = None
    assert "within five hours" in session.step(five_hour=95).agent
    clock.advance(5 * HOUR)
    assert session.prompt().mode == "normal"


def test_a_window_that_opens_full_waits_for_a_second_sample(clock):
    session = Session()
    session.resets["five_hour"] = clock.now + 5 * HOUR - 120
    assert [session.step(week=1, five_hour=100).mode for _ in range(2)] == ["normal", "pause"]


def test_a_week_that_opens_full_waits_for_a_second_sample(clock):
    session = Session()
    session.resets["seven_day"] = clock.now + 7 * 24 * HOUR - 120
    assert [session.step(week=100, five_hour=1).mode for _ in range(2)] == ["normal", "wrap_up"]


def test_two_windows_that_open_full_together_are_each_doubted(clock):
    session = Session()
    session.resets = {"five_hour": clock.now + 5 * HOUR, "seven_day": clock.now + 7 * 24 * HOUR}
    assert [session.step(week=100, five_hour=100).mode for _ in range(2)] == ["normal", "pause"]


def test_a_wobbling_reset_is_the_same_window_in_either_notation():
    session = Session()
    session.step(five_hour=91)
    session.resets["five_hour"] = iso(session.resets["five_hour"] + 2)
    assert session.step(five_hour=89.5) == {}


def test_a_figure_is_measured_for_fifteen_minutes(clock):
    Session().step(week=10)
    clock.advance(15 * 60 - 5)
    assert "measured" in fields()
    clock.advance(10)
    assert "estimated" in fields()


@pytest.mark.parametrize(
    "variable", ["CLAUDE_CONFIG_DIR", "ANTHROPIC_API_KEY", "CLAUDE_CODE_USE_BEDROCK"]
)
def test_no_sample_is_lent_to_another_account_or_to_api_billing(variable):
    Session().step(five_hour=92)
    assert fields(**{variable: "1"}) == "week ? · 5h ? · unmeasured · mode normal"


def test_two_logins_in_one_config_directory_each_keep_their_own(clock):
    one, other = Session("one"), Session("other")
    other.resets["five_hour"] += HOUR
    one.step(five_hour=10)
    other.step(five_hour=92)
    assert one.prompt() == {}


def test_a_clock_that_is_set_back_does_not_freeze_the_figures(clock):
    session = Session()
    session.step(week=85)
    clock.advance(-HOUR)
    assert session.step(week=10).mode == "normal"


@pytest.mark.parametrize("shape", ["model_scoped", "limits", "seven_day_opus"])
def test_a_models_limit_comes_in_any_shape_and_binds_once_the_model_is_known(
    monkeypatch, clock, shape
):
    Session().step(week=35)
    row = {"utilization": 85, "percent": 85, "resets_at": iso(clock.now + 3 * DAY)}
    row |= {
        "kind": "weekly_scoped",
        "display_name": "Opus",
        "scope": {"model": {"display_name": "Opus"}},
    }
    answer(monkeypatch, clock, **{shape: row if shape == "seven_day_opus" else [row]})

    assert fields("a") == "week 85% (Opus) · 5h ? · estimated · mode wrap_up"
    assert fields("b", model="claude-sonnet-5-6") == "week 35% · 5h ? · measured · mode normal"
    assert fields("c", model="") == "week 35% · 5h ? · measured · mode normal"


@pytest.mark.parametrize(
    ("percent", "shown"), [(40, "63% · 5h ? · measured"), (70, "70% · 5h ? · estimated")]
)
def test_a_refresh_never_lowers_a_live_sample(monkeypatch, clock, percent, shown):
    session = Session()
    session.step(week=63)
    reset = iso(session.resets["seven_day"])
    answer(monkeypatch, clock, seven_day={"utilization": percent, "resets_at": reset})
    assert shown in fields()


@pytest.mark.parametrize(
    ("environment", "expected"),
    [
        ({}, [1, 1, 2]),
        ({"ORSTRUM_POLICY": '{"usage": {"refresh_minutes": 0}}'}, [0, 0, 0]),
        ({"CLAUDE_CODE_OAUTH_TOKEN": "made-up"}, [0, 0, 0]),
    ],
)
def test_a_refresh_starts_once_per_interval_for_each_account(
    monkeypatch, clock, environment, expected
):
    started, counts = [], []
    monkeypatch.setattr(jobs, "start", lambda *arguments, **options: started.append(arguments))
    for id, minutes in (("a", 0), ("b", 14), ("c", 2)):
        clock.advance(minutes * 60)
        Session(id, CLAUDE_PID="1", **environment).start()
        counts.append(len(started))
    assert counts == expected


def learned(**window):
    """A session with no bridge, whose window has gone up ten points over five dollars."""
    ((name, percent),) = window.items()
    session = Session(bridge=False)
    session.redraw(**{name: percent - 10})
    session.step(usd=5)
    session.redraw(**{name: percent})
    return session


def test_spend_from_any_local_session_carries_a_figure_forward():
    learned(week=50)
    Session("other", bridge=False).step(usd=2)
    assert fields() == "week 54% · 5h ? · estimated · mode conserve"


def test_carrying_forward_never_enters_a_pause():
    session = learned(five_hour=85)
    assert session.step(usd=10).mode != "pause"
    assert fields() == "week ? · 5h 89% · estimated · mode normal"


def test_fast_requests_are_paid_from_credits_and_not_from_the_plan():
    session = learned(week=15)
    session.respond(usd=4, speed="fast")
    session.prompt()
    assert fields() == "week 15% · 5h ? · measured · mode normal"


def test_another_login_discards_the_learned_rate():
    session = learned(week=92)
    session.resets["seven_day"] += DAY
    session.redraw(week=10)
    session.step(usd=2)
    assert fields() == "week 10% · 5h ? · measured · mode normal"
