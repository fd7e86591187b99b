from datetime import datetime, timezone

from tests.support import resets
from tests.support.cli import awaiting, eventually, write, write_policy
from tests.support.messages_api import Turn, bash, spawn, steps

UNMEASURED = "Orstrum budget: week ? · 5h ? · unmeasured · mode normal (orstrum skill)."
CONSERVE = "Orstrum budget: week 63% · 5h 41% · measured · mode conserve (orstrum skill)."


def test_the_model_hears_one_line_per_change_and_none_between(claude):
    claude.orstrum("start")
    usage = [(48, 30), (49, 35), (63, 41), (70, 50), (80, 60), (85, 89), (86, 90), (87, 95)]

    claude.run([bash(f"echo {w}", week=w, five_hour=f) for w, f in usage])

    assert claude.heard() == [
        [UNMEASURED],
        ["Orstrum budget: week 48% · 5h 30% · measured · mode normal (orstrum skill)."],
        [],
        [CONSERVE],
        [],
        ["Orstrum budget: week 80% · 5h 60% · measured · mode wrap_up (orstrum skill)."],
        [],
        ["Orstrum budget: week 86% · 5h 90% · measured · mode pause (orstrum skill)."],
        [],
    ]
    reset = datetime.fromtimestamp(claude.api.resets["5h"], timezone.utc)
    assert f"{reset:%H:%M}; tell the user" in claude.api.seen()[-1].text


def test_the_next_session_starts_from_the_saved_reading(claude):
    claude.run([Turn(week=63, five_hour=41)])
    claude.run()
    assert claude.heard()[-1] == [CONSERVE]


def test_the_user_sees_the_line_and_can_run_commands_for_free(claude):
    write(
        claude.config / "settings.json",
        {"statusLine": {"type": "command", "command": "echo mybar"}},
    )
    claude.orstrum("install", "claude", "--statusline")
    with claude.interactive([bash("echo hi", week=63, five_hour=41)]) as terminal:
        terminal.wait(UNMEASURED)
        terminal.send("go")
        terminal.wait(CONSERVE)
        terminal.wait("mybar conserve · week 63% · 5h 41%")

        terminal.send("/orstrum:orstrum status")
        terminal.wait("the default preset")
        terminal.send("/orstrum:orstrum start relaxed")
        terminal.wait("The edited policy now applies.")
        terminal.send("/clear")
        terminal.wait("week 63% · 5h 41% · measured · mode normal")
    assert len(claude.api.requests) == 2


def test_the_status_line_alone_feeds_the_modes(claude):
    claude.orstrum("install", "claude", "--statusline")
    claude.remove_bridge()
    with claude.interactive([bash(awaiting("drawn"), week=63, five_hour=41)]) as terminal:
        terminal.send("go")
        terminal.wait("conserve · week 63% · 5h 41%")
        write(claude.project / "drawn", "")
        terminal.wait("All done here.")
        terminal.send("/orstrum:orstrum off")
        terminal.wait("Modes and detectors are off")
    assert claude.heard() == [[UNMEASURED], [CONSERVE]]


def test_a_models_own_limit_binds_that_model_alone(claude):
    reset = datetime.fromtimestamp(claude.api.resets["7d"], timezone.utc).isoformat()
    scoped = {"kind": "weekly_scoped", "group": "weekly", "percent": 85, "resets_at": reset}
    scoped |= {
        "scope": {"model": {"display_name": "Fable"}},
        "severity": "warning",
        "is_active": True,
    }
    claude.sign_in({"seven_day": {"utilization": 35, "resets_at": reset}, "limits": [scoped]})
    claude.run([Turn(week=35, five_hour=10)], model="claude-sonnet-5-6")
    eventually(lambda: "Fable" in claude.orstrum("status").stdout)

    claude.run(model="claude-fable-5-2")
    assert claude.heard()[-1][-1] == (
        "Orstrum budget: week 85% (Fable) · 5h 10% · estimated · mode wrap_up (orstrum skill)."
    )
    claude.run(model="claude-sonnet-5-6")
    assert claude.heard()[-1] == [
        "Orstrum budget: week 35% · 5h 10% · measured · mode normal (orstrum skill)."
    ]


def test_a_subagent_hears_only_modes_other_than_normal(claude):
    claude.api.scripts = {"calm": steps(1), "late": steps(1)}
    claude.run(
        [Turn([spawn("calm")], week=10), bash("true", week=63, five_hour=41), Turn([spawn("late")])]
    )
    assert claude.heard(script="calm") == [[], []]
    assert claude.heard(script="late") == [[CONSERVE], []]


def test_the_line_is_repeated_on_resume_and_after_compaction(claude):
    first = claude.run([Turn(week=63, five_hour=41)])
    claude.run([], "--resume", first.session)
    assert claude.heard()[-1] == [CONSERVE]
    claude.run([], "--resume", first.session, prompt="/compact")
    claude.run([], "--resume", first.session)
    assert CONSERVE in claude.api.seen()[-1].text


def test_a_refusal_fills_the_window_without_any_other_sample(claude):
    claude.remove_bridge()
    claude.run([Turn(refuse=True)])
    claude.run()
    assert claude.heard()[-1] == [
        "Orstrum budget: week ? · 5h 100% · measured · mode pause (orstrum skill)."
    ]


def test_an_api_key_session_borrows_no_sample_and_is_told_once(claude):
    claude.run([Turn(week=92, five_hour=92)])
    claude.api.percent.clear()
    claude.use_api_key()
    first, second = claude.run(), claude.run()
    assert claude.heard()[-1] in ([UNMEASURED], [])
    assert "billed by the token" in first.shown
    assert "billed by the token" not in second.shown


def test_a_broken_policy_that_mentions_ceilings_costs_no_request(claude):
    file = write(claude.project / ".orstrum/policy.json", '{"ceilings": {"session_usd": five}}')
    run = claude.run(steps(1))
    assert not claude.api.requests
    assert str(file) in run.shown
    claude.orstrum("status", "--check", code=4)

    write_policy(claude.project, ceilings={"session_usd": 5})
    claude.run([], "--resume", run.session)
    assert len(claude.api.requests) == 1


def test_a_pause_ends_by_the_clock(claude):
    claude.run([Turn(week=10, five_hour=95)])
    assert claude.status()["mode"] == "pause"
    resets.let_pass(claude.api, "5h")
    claude.run()
    assert claude.heard()[-1] == [
        "Orstrum budget: week 10% · 5h ? · measured · mode normal (orstrum skill)."
    ]
