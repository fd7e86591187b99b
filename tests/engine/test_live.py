"""When a session hears the line, and which policy it is held to."""

import re

import pytest

from orstrum.core.detectors.tampering import syntax
from orstrum.engine.git import GitWorkspace
from orstrum.store import database, sessions
from tests.support.cli import write, write_policy
from tests.support.session import HOUR, Session

pytestmark = pytest.mark.usefixtures("clock")


def test_the_line_follows_the_mode_and_not_the_number():
    Session("earlier").step(week=48)
    session = Session()
    heard = [session.start().mode, *(session.step(week=n).mode for n in (49, 50, 51, 51))]
    assert heard == ["normal", None, "conserve", None, None]


@pytest.mark.parametrize("source", ["resume", "clear", "compact", "fork"])
def test_every_kind_of_start_brings_the_line_to_agent_and_user(source):
    session = Session()
    session.step(week=63)
    reply = session.start(source)
    assert (reply.mode, reply.user) == ("conserve", reply.line)
    assert reply.agent.splitlines()[1].startswith("Spend sparingly")


def test_each_parallel_session_hears_for_itself():
    one, other = Session("one"), Session("other")
    one.step(week=10), other.prompt()
    assert (one.step(week=63).mode, other.prompt().mode, other.prompt().mode) == (
        "conserve",
        "conserve",
        None,
    )


def test_a_subagent_never_hears_normal_and_the_user_is_not_told_twice():
    session = Session()
    session.step(week=10)
    replies = [session.step(agent="a", week=n) for n in (10, 63, 10, 63)]
    assert [reply.mode for reply in replies] == [None, "conserve", None, "conserve"]
    assert not any(reply.user for reply in replies)


@pytest.mark.parametrize("event", ["Stop", "SubagentStop", "SessionEnd"])
def test_an_ending_is_silent_and_its_news_comes_with_the_next_prompt(event):
    session = Session()
    session.start()
    session.sample(five_hour=95)
    assert session.send(event, stop_hook_active=True) == {}
    assert session.prompt().mode == "pause"


def test_off_suspends_modes_and_detectors_until_on():
    session = Session()
    session.start()
    session.command("off")
    failures = [session.step("Bash", {"command": "make"}, "Exit code 1", week=85) for _ in range(5)]
    assert failures == [{}] * 5
    assert session.attempt(command="make") == {}
    session.command("on")
    assert session.prompt().mode == "wrap_up"


def test_allow_lifts_a_loop_denial():
    session = Session()
    for _ in range(4):
        session.step("Bash", {"command": "make"}, "Exit code 1")
    assert session.attempt(command="make").decision == "deny"
    assert "lifted" in session.command("allow")
    assert session.attempt(command="make") == {}
    assert "Nothing in this session" in session.command("allow")


@pytest.mark.parametrize(
    ("prompt", "denied"), [("try again", None), ("<task-notification>done", "deny")]
)
def test_only_a_person_restarts_the_loop_counts(prompt, denied):
    session = Session()
    for _ in range(4):
        session.step("Bash", {"command": "make"}, "Exit code 1")
    session.prompt(prompt)
    assert session.attempt(command="make").decision == denied


@pytest.mark.parametrize(("source", "mode"), [("compact", "normal"), ("resume", "conserve")])
def test_a_session_keeps_its_policy_and_is_told_once_of_an_edit(project, source, mode):
    session = Session()
    session.step(week=40)
    write_policy(project, week={"conserve_at": 30})
    told = session.step()
    assert ("reload" in told.user, told.agent, session.step()) == (True, "", {})
    assert session.start(source).mode == mode


def test_reload_applies_an_edit_now_and_refuses_a_broken_one(project):
    session = Session()
    session.step(week=40)
    write_policy(project, week={"conserve_at": "most"})
    assert "keeps the policy" in session.command("reload")
    write_policy(project, week={"conserve_at": 30})
    session.command("reload")
    assert session.prompt().mode == "conserve"


def test_layers_apply_in_order_and_the_nearest_project_file_counts(home, project, monkeypatch):
    write(home / ".config/orstrum/policy.json", {"week": {"conserve_at": 10, "wrap_up_at": 70}})
    write_policy(project.parent, week={"wrap_up_at": 15})
    write_policy(project, week={"wrap_up_at": 60})
    (project / "deep/down").mkdir(parents=True)
    monkeypatch.chdir(project / "deep/down")
    assert Session("a").step(week=40).mode == "conserve"
    assert Session("b", ORSTRUM_POLICY='{"week": {"wrap_up_at": 30}}').start().mode == "wrap_up"


def test_a_broken_file_is_named_at_each_start_and_its_last_valid_contents_hold(project):
    for conserve_at in (30, 60, 30):  # the third is answered from the cache
        file = write_policy(project, week={"conserve_at": conserve_at})
        Session().start()
    Session().step(week=40)
    file.write_text('{"week": {"conserve_at": }}')
    for id in ("a", "b"):
        reply = Session(id).start()
        assert (reply.mode, str(file) in reply.user) == ("conserve", True)
    assert Session("b").prompt() == {}


def test_a_policy_file_that_is_not_a_file_is_an_error_and_not_a_hang(project):
    (project / ".orstrum/policy.json").mkdir(parents=True)
    assert "not a regular file" in Session().start().user


def test_a_broken_ceiling_refuses_prompts_but_not_commands_until_it_is_fixed(project):
    file = write(project / ".orstrum/policy.json", '{"ceilings": {"session_usd": -1}}')
    session = Session()
    session.start()
    assert "ceilings.session_usd" in session.prompt().stop
    assert session.prompt("/orstrum:orstrum doctor") == {}
    file.write_text('{"ceilings": {"session_usd": 1}}')
    assert session.prompt().stop is None


def test_skipped_work_is_noted_at_the_start_alone(project):
    write_policy(project)
    for id in ("a", "b"):
        Session(id).start()
        Session(id).step()
    with database.connect() as db:
        rows = db.execute("SELECT session, decision FROM audit WHERE type = 'policy'").fetchall()
    assert rows == [("a", "pinned"), ("b", "reused")]


def test_an_old_figure_still_pauses_but_is_never_enforced(project, clock):
    write_policy(project, five_hour={"enforce": True})
    session = Session()
    session.step(five_hour=95)
    clock.advance(HOUR)
    assert [session.step() for _ in range(8)] == [{}] * 8


def test_a_pause_in_a_later_window_is_a_new_pause(project, clock):
    write_policy(project, five_hour={"enforce": True})
    idle = Session("idle")
    idle.step(five_hour=95)
    idle.send("Stop")
    clock.advance(6 * HOUR)
    busy = Session("busy")
    busy.step(five_hour=95)
    idle.resets = busy.resets
    told = idle.prompt().user
    stopped = any(idle.step(five_hour=96).stop for _ in range(20))
    assert ("reopens" in told, stopped) == (True, True)


def test_a_user_who_answers_the_pause_notice_at_once_outranks_it(project, clock):
    write_policy(project, five_hour={"enforce": True})
    session = Session()
    session.start(), session.prompt()
    assert "reopens" in session.step(five_hour=91).user
    session.prompt("finish anyway")  # after Esc, so with no step or Stop between
    assert not any(session.step(five_hour=92).stop for _ in range(8))


def test_a_subagents_warning_reaches_the_user_later_without_its_evidence():
    session = Session()
    session.start()
    for _ in range(3):
        reply = session.step(
            "Bash", {"command": "make secret"}, "Exit code 2\nerror: no", agent="a"
        )
    assert "make secret" in reply.agent
    told = session.step().user
    assert ("warned a subagent (repeated_errors)" in told, "secret" in told) == (True, False)


def test_a_session_that_resumes_into_a_later_pause_is_held_to_it(project, clock):
    write_policy(project, five_hour={"enforce": True})
    Session().step(five_hour=95)
    Session().send("Stop")
    clock.advance(6 * HOUR)
    Session("busy").step(five_hour=95)
    session = Session()
    session.start("resume"), session.prompt()
    assert any(session.step(five_hour=96).stop for _ in range(8))


def test_the_latest_session_is_the_last_to_work_although_the_clock_was_set_back(clock):
    Session("first").start()
    Session("second").start()
    clock.advance(-HOUR)
    Session("third").start()
    with database.connect() as db:
        assert [id for id, _ in sessions.latest(db)] == ["third", "second", "first"]


def skip_a_test(session, path):
    old = "def test_a():\n    assert a() == 1\n"
    given = {"file_path": path, "old_string": old, "new_string": f"@pytest.mark.skip\n{old}"}
    return session.step("Edit", given)


def test_tests_are_not_parsed_while_other_sessions_wait(monkeypatch):
    session = Session()
    session.start()
    parse = syntax.parse

    def parse_without_the_lock(*arguments):
        with database.connect() as db, db.writing():
            return parse(*arguments)

    monkeypatch.setattr(database, "BUSY_SECONDS", 0)
    monkeypatch.setattr(syntax, "parse", parse_without_the_lock)
    assert "was switched off" in skip_a_test(session, "test_a.py").agent


def test_what_is_learnt_while_a_step_is_being_prepared_is_not_lost(monkeypatch):
    session = Session()
    session.start()
    freeze = GitWorkspace.freeze

    def hear_the_user_meanwhile(workspace):
        monkeypatch.setattr(GitWorkspace, "freeze", freeze)
        session.prompt("Skip test_a for now.")
        freeze(workspace)

    monkeypatch.setattr(GitWorkspace, "freeze", hear_the_user_meanwhile)
    assert skip_a_test(session, "test_a.py") == {}


@pytest.mark.parametrize(("origin", "warnings"), [("scheduled-trigger", 0), ("plugin", 1)])
def test_a_check_that_the_user_has_scheduled_is_no_loop(origin, warnings):
    session = Session()
    session.start()
    session.figures["promptOrigin"] = origin
    replies = []
    for _ in range(3):
        session.prompt("check the deploy")
        replies.append(session.step("Bash", {"command": "sh ci.sh"}, "Exit code 1\nerror: no"))
    assert sum("failed 3 times" in reply.agent for reply in replies) == warnings


def test_a_session_that_starts_after_cd_has_the_new_folders_policy(project, home):
    write_policy(project, ceilings={"session_usd": 7})
    session = Session(CLAUDE_PROJECT_DIR=str(home))
    assert "$7.00" not in session.start().line
    folder = re.sub(r"[\W_]", "-", str(project))
    session.transcript = home / ".claude/projects" / folder / "s1.jsonl"
    assert "$7.00" in session.start("clear").line
