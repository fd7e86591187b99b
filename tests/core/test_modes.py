from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from orstrum.core.model.ceiling import Allowance, CeilingKey
from orstrum.core.model.window import Source, Window
from orstrum.core.usage import line, modes
from orstrum.core.usage.windows import Forecast, forecast
from orstrum.policy.presets import preset

NOW, HOUR, WEEK = 1_799_000_000, 3600, 7 * 86400
THRESHOLDS = {"relaxed": (70, 90, 95), "default": (50, 80, 90), "strict": (35, 65, 80)}


def window(percent, hours=72, *, model="", source="measured"):
    resets_at = None if hours is None else NOW + hours * HOUR
    return Window(percent, resets_at, Source(source), NOW, model)


def allowance(spent, estimate=0, reserved=0, ceiling=1000):
    return Allowance(CeilingKey.SESSION, ceiling, spent, reserved, estimate)


def choose(*weeks, five_hour=None, allowances=(), name="default", now=NOW, **rules):
    policy = preset(name)
    policy = policy.model_copy(update={"week": policy.week.model_copy(update=rules)})
    usual = max((each.estimate for each in allowances), default=0)
    five_hours = [five_hour] if five_hour else []
    return modes.choose(policy, modes.ModeInputs(now, weeks, five_hours, allowances, usual, False))


@pytest.mark.parametrize("name", THRESHOLDS)
def test_each_threshold_holds_on_both_sides(name):
    conserve, wrap_up, pause = THRESHOLDS[name]
    weeks = [conserve - 0.1, conserve, wrap_up - 0.1, wrap_up]
    assert [choose(window(percent), name=name).mode for percent in weeks] == [
        *("normal", "conserve", "conserve", "wrap_up")
    ]
    five_hours = [window(percent, 2) for percent in (pause - 0.1, pause)]
    assert [choose(five_hour=each, name=name).mode for each in five_hours] == ["normal", "pause"]


@pytest.mark.parametrize("name", THRESHOLDS)
@pytest.mark.parametrize(
    ("hours", "mode"), [(10, "conserve"), (24, "conserve"), (24.01, "wrap_up"), (None, "wrap_up")]
)
def test_what_would_expire_unused_is_not_wrapped_up(name, hours, mode):
    assert choose(window(92, hours), name=name).mode == mode


def test_hours_to_the_reset_are_real_hours_across_a_clock_change():
    zone = ZoneInfo("America/New_York")
    now = datetime(2026, 10, 31, 12, tzinfo=zone).timestamp()
    reset = datetime(2026, 11, 1, 11, 30, tzinfo=zone).timestamp()
    assert choose(replace(window(85), resets_at=reset), now=now).mode == "wrap_up"


def test_the_binding_limit_is_the_stricter_mode_then_the_higher_percentage():
    soon, own = window(95, 10), window(82, model="Fable")
    assert choose(soon, own).week == own
    assert choose(window(60), window(70, model="Fable")).week.percent == 70


@pytest.mark.parametrize(
    ("percent", "hours", "mode"),
    [
        (55, 84, "normal"),
        (55.1, 84, "conserve"),
        (20, 160, "conserve"),
        (85, 10, "normal"),
        (60, None, "conserve"),
    ],
)
def test_pace_follows_the_calendar(percent, hours, mode):
    assert choose(window(percent, hours), pace=True).mode == mode


@pytest.mark.parametrize(
    ("spent", "estimate", "mode"),
    [
        (499, 1, "normal"),
        (500, 1, "conserve"),
        (799, 1, "conserve"),
        (800, 1, "wrap_up"),
        (200, 200, "normal"),
        (201, 200, "wrap_up"),
    ],
)
def test_a_ceiling_drives_the_mode_and_leaves_three_requests(spent, estimate, mode):
    assert choose(allowances=[allowance(spent, estimate)]).mode == mode


@pytest.mark.parametrize(
    ("choice", "fields"),
    [
        (choose(window(63), five_hour=window(41)), "week 63% · 5h 41% · measured · mode conserve"),
        (choose(window(49.99)), "week 49% · 5h ? · measured · mode normal"),
        (choose(window(85, model="Fable")), "week 85% (Fable) · 5h ? · measured · mode wrap_up"),
        (choose(), "week ? · 5h ? · unmeasured · mode normal"),
        (
            choose(window(1), five_hour=window(95, source="metered")),
            "week 1% · 5h 95% · metered · mode pause",
        ),
        (
            choose(window(1, source="estimated"), five_hour=window(9)),
            "week 1% · 5h 9% · estimated · mode normal",
        ),
    ],
)
def test_the_line_to_the_letter(choice, fields):
    assert line.budget_line(choice) == f"Orstrum budget: {fields} (orstrum skill)."


def test_a_ceiling_stands_before_the_mode():
    ceilings = [allowance(4_100_000_000, ceiling=5_000_000_000)]
    assert line.budget_line(choose(allowances=ceilings)).endswith(
        " · unmeasured · session $4.10 of $5.00 · mode wrap_up (orstrum skill)."
    )


def test_the_forecast_extends_the_pace_so_far():
    assert forecast(window(25, 84), WEEK, NOW) == Forecast(50, None)
    assert forecast(window(75, 84), WEEK, NOW) == Forecast(150, NOW + 28 * HOUR)
    assert forecast(window(5, 167), WEEK, NOW) is None


rises = st.tuples(st.floats(0, 55), st.floats(0, 55)).map(lambda pair: (pair[0], sum(pair)))


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from([*THRESHOLDS]),
    st.booleans(),
    st.none() | st.floats(0, 168),
    rises,
    rises,
    rises,
    rises,
)
def test_more_use_never_gives_a_laxer_mode(name, pace, hours, week, model, five_hour, spent):
    before, after = (
        choose(
            window(week[n], hours),
            window(model[n], model="Fable"),
            five_hour=window(five_hour[n], 2),
            allowances=[allowance(int(spent[n] * 10), 20)],
            name=name,
            pace=pace,
        ).mode
        for n in (0, 1)
    )
    assert after.strictness >= before.strictness
