"""Who is whose child. Idle processes stand in for the hosts."""

import subprocess

import psutil
import pytest

from tests.cli.test_run import begin
from tests.engine.test_week_shares import request
from tests.support.cli import orstrum, status, write_policy
from tests.support.hosts import Codex, Gemini
from tests.support.lagging import Lagging
from tests.support.session import Session


@pytest.fixture(autouse=True)
def ceiling(project):
    write_policy(project, ceilings={"session_usd": 1})


def session_in(process, id, attended="0"):
    variables = {"CLAUDE_PID": str(process.pid), "CLAUDE_CODE_SESSION_ATTENDED": attended}
    return Lagging(id, gate=True, lag=0, **variables).go()


def test_a_grandchild_stops_the_whole_family_until_any_of_them_allows_more(process):
    parent = session_in(process(), "parent")
    child = session_in(process(CLAUDE_CODE_SESSION_ID="parent"), "child")
    grandchild = session_in(process(CLAUDE_CODE_SESSION_ID="child"), "grandchild")
    assert [each.work(0.3, most=2) for each in (parent, grandchild)] == [2, 1]
    assert [each.begin() for each in (parent, child)] == [False, False]
    assert "now $2.00" in parent.command("allow 1")
    assert child.go().work(0.3) == 2  # its own ceiling counts the grandchild too


@pytest.mark.parametrize("why", ["a person is there", "the parent is gone"])
def test_inherited_variables_alone_make_no_child(process, why):
    host = process()
    session_in(host, "parent").work(0.3)
    if why == "the parent is gone":
        host.kill()
        host.wait()
    attended = "1" if why == "a person is there" else "0"
    assert session_in(process(CLAUDE_CODE_SESSION_ID="parent"), "later", attended).work(0.3) == 3


# Each of two shells runs the rest of the line, and the last process says its id.
NESTED = ["sh", "-c", '"$@"; :', "host", "sh", "-c", "sh -c 'echo $$; exec cat'; :"]


@pytest.mark.parametrize(("option", "requests"), [("--other", 1), ("--bg-pty-host", 3)])
def test_a_background_session_is_no_child_of_the_one_that_started_the_daemon(option, requests):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*NESTED, option], **pipes) as host:
        below = psutil.Process(int(host.stdout.readline()))
        session_in(host, "parent").work(0.3, most=2)
        assert session_in(below, "task").work(0.3) == requests


def test_a_child_stays_one_after_its_parent_has_gone_until_a_person_resumes_it(process):
    host = process()
    parent = session_in(host, "parent")
    child = session_in(process(CLAUDE_CODE_SESSION_ID="parent"), "child")
    parent.work(0.3)
    host.kill()
    host.wait()
    child.start("resume")
    assert not child.begin()
    child.environment["CLAUDE_CODE_SESSION_ATTENDED"] = "1"
    child.start("resume")
    assert child.go().work(0.3) == 3


def other_host_in(process, kind, id, monkeypatch):
    """A stand-in's hook has no launcher above it, by which Orstrum would find its host."""
    monkeypatch.setattr("orstrum.hosts.common.payloads._host_process", lambda _: process.pid)
    host = kind()
    host.id = id
    host.start()
    return host


def test_a_gemini_child_spends_from_a_claude_parents_ceiling(process, monkeypatch):
    parent = session_in(process(), "parent")
    parent.work(0.3, most=1)
    child = other_host_in(process(CLAUDE_CODE_SESSION_ID="parent"), Gemini, "child", monkeypatch)
    child.prompt()
    refusals = []
    for _ in range(2):
        child.spend(0.3)
        refusals.append(child.run("true").refusal)
    assert refusals[0] == ""
    assert "of the session that started it: $0.90 of $1.00" in refusals[1]
    assert not parent.begin()


def test_a_claude_child_leaves_its_codex_parent_room_to_report(process, project, monkeypatch):
    write_policy(project, ceilings={"session_usd": 1.25})
    parent = other_host_in(process(), Codex, "parent", monkeypatch)
    parent.prompt()
    parent.spend(0.2)
    parent.run("true")
    parent.spend(0.2)
    parent.attempt("claude -p work")
    child = session_in(process(CODEX_THREAD_ID="parent"), "child")
    assert child.work(0.2) == 3
    assert "started it: $1.00 of $1.25 is spent, $0.20 is reserved" in child.stop


def test_a_child_that_another_session_resumes_is_free_of_its_first_parents_stop(process):
    first = session_in(process(), "first")
    child = session_in(process(CLAUDE_CODE_SESSION_ID="first"), "child")
    child.work(0.1, most=2)
    child.send("SessionEnd")
    first.work(0.35)
    session_in(process(), "second")
    child.environment["CLAUDE_PID"] = str(process(CLAUDE_CODE_SESSION_ID="second").pid)
    child.start("resume")
    assert child.go().work(0.1, most=2) == 2


@pytest.mark.parametrize("resumer", ["parent", "sibling"])
def test_a_child_that_its_family_resumes_stays_under_that_ceiling(process, resumer):
    parent = session_in(process(), "parent")
    session_in(process(CLAUDE_CODE_SESSION_ID="parent"), "sibling")
    child = session_in(process(CLAUDE_CODE_SESSION_ID="parent"), "child")
    child.work(0.3, most=1)
    child.send("SessionEnd")
    parent.work(0.3, most=1)
    child.environment["CLAUDE_PID"] = str(process(CLAUDE_CODE_SESSION_ID=resumer).pid)
    child.start("resume")
    assert child.go().work(0.3) == 1


@pytest.mark.parametrize("stopped_first", [0, 1], ids=["parent", "child"])
def test_each_of_a_family_hears_whose_ceiling_it_is_and_one_allow_serves(process, stopped_first):
    family = [
        session_in(process(), "parent"),
        session_in(process(CLAUDE_CODE_SESSION_ID="parent"), "child"),
    ]
    family[1 - stopped_first].work(0.3, most=1)
    family[stopped_first].work(0.3)
    assert not family[1 - stopped_first].begin()
    assert ["the session that started it" in each.stop for each in family] == [False, True]
    assert "is sound" in orstrum("audit", "verify").stdout
    assert "now $6.00" in orstrum("allow", "5").stdout
    assert all(each.go().begin() for each in family)


def test_allow_in_a_parent_on_an_api_key_lifts_its_childs_stop_in_points(process, project):
    write_policy(project, ceilings={"session_week_percent": 4})

    def session_on(host, id, **variables):
        session = Session(id, CLAUDE_PID=str(host.pid), **variables)
        session.figures["gate"] = True
        session.start()
        session.prompt()
        return session

    parent = session_on(process(), "parent", ANTHROPIC_API_KEY="made-up")
    first = session_on(process(CLAUDE_CODE_SESSION_ID="parent"), "first")
    assert not any(request(first, 0.3, week) for week in (10, 11, 12, 13))
    first.send("SessionEnd")
    second = session_on(process(CLAUDE_CODE_SESSION_ID="parent"), "second")
    second.resets = first.resets
    stop = next(filter(None, (request(second, 0.3, week) for week in range(14, 20))))
    assert "session that started it" in stop
    assert "Added" in parent.command("allow 5")
    assert not second.prompt().stop
    assert not second.ask().stop


def test_a_teammate_in_its_own_pane_spends_from_its_leads_ceiling_and_run(process, project):
    write_policy(project, ceilings={"session_usd": 2})
    host = process()
    begin(pid=host.pid, usd=1)
    session_in(host, "lead").work(0.3, most=2)
    words = ["sh", "-c", "cat; :", "--parent-session-id", "lead"]
    with subprocess.Popen(words, stdin=subprocess.PIPE) as pane:
        assert session_in(pane, "mate", attended="1").work(0.3) == 1
        assert status("--session", "lead")["ceilings"][0]["spent_usd"] == 0.9
