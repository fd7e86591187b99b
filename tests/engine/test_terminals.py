"""One session in two processes: a job, and a user who looks in on it or takes it over."""

import json

import pytest

from orstrum.run import receipt
from orstrum.store import database
from orstrum.store.book import StoredBook
from tests.cli.test_run import begin, steps_until_stop
from tests.support.cli import eventually, status, write_policy
from tests.support.runs import Notifications
from tests.support.session import Session


def session_in(host, **variables):
    return Session(bridge=False, CLAUDE_PID=str(host.pid), **variables)


def at_work(host, **variables):
    job = session_in(host, **variables)
    job.start()
    job.prompt()
    job.step(usd=0.3)
    return job


def end(host):
    host.kill()
    host.wait()


def stops_in_five_more_steps(job):
    return [bool(job.step(usd=0.3).stop) for _ in range(5)] == [False] * 4 + [True]


@pytest.mark.parametrize("look", [lambda user: user.start("resume"), Session.prompt])
@pytest.mark.parametrize("detached", [False, True])
def test_a_look_takes_no_job_out_of_its_run(process, look, detached):
    host = process(ORSTRUM_RUN="r1") if detached else process()
    run = process() if detached else host
    begin(pid=run.pid, usd=2)
    if detached:
        end(run)
    job = at_work(host)
    user = session_in(process())
    look(user)
    user.send("SessionEnd")
    assert stops_in_five_more_steps(job)


def test_a_look_lifts_no_ceiling_that_the_job_was_given(process):
    job = at_work(process(), ORSTRUM_POLICY=json.dumps({"ceilings": {"session_usd": 2}}))
    session_in(process()).start("resume")
    assert stops_in_five_more_steps(job)


def elsewhere(host, home):
    (home / "elsewhere").mkdir(exist_ok=True)
    return session_in(host, CLAUDE_PROJECT_DIR=str(home / "elsewhere"))


@pytest.mark.parametrize("asks", [False, True])
@pytest.mark.parametrize("is_interactive", [False, True])
def test_a_look_from_another_folder_leaves_a_job_its_projects_policy(
    process, project, home, monkeypatch, asks, is_interactive
):
    monkeypatch.setattr("orstrum.processes.has_terminal", lambda process: is_interactive)
    write_policy(home / "elsewhere", ceilings={"session_usd": 1})
    write_policy(project, ceilings={"session_usd": 2})
    job = at_work(process())
    user = elsewhere(process(), home)
    user.start("resume")
    if asks:
        user.prompt()
    assert stops_in_five_more_steps(job)
    assert [each["project"] for each in status("--all")["sessions"]] == [str(project)]


def test_a_user_in_another_folder_gets_its_policy_once_the_job_has_ended(process, project, home):
    write_policy(project, ceilings={"session_usd": 2})
    job = at_work(process())
    user = elsewhere(process(), home)
    user.start("resume")
    job.send("SessionEnd")
    user.prompt()
    assert not any(user.step(usd=0.3).stop for _ in range(8))


def test_an_idle_terminal_gets_its_policy_back_from_another_project(
    process, project, home, monkeypatch
):
    monkeypatch.setattr("orstrum.processes.has_terminal", lambda process: True)
    write_policy(project, ceilings={"session_usd": 2})
    write_policy(home / "elsewhere", ceilings={"session_usd": 7})
    first = at_work(process())
    first.send("Stop")
    second = elsewhere(process(), home)
    assert "of $7.00" in second.start("resume").line
    second.send("SessionEnd")
    first.prompt()
    assert stops_in_five_more_steps(first)


def test_a_job_gets_its_projects_policy_although_a_terminal_was_there_first(
    process, project, home, monkeypatch
):
    monkeypatch.setattr("orstrum.processes.has_terminal", lambda process: True)
    write_policy(project, ceilings={"session_usd": 2})
    elsewhere(process(), home).start("resume")
    job = session_in(process())
    job.start("resume")
    job.step(usd=0.3)
    assert stops_in_five_more_steps(job)


@pytest.fixture
def job_and_user(process, project):
    """A job under an enforced pause, and a terminal that has resumed its session."""
    write_policy(project, five_hour={"enforce": True})
    job = Session(CLAUDE_PID=str(process().pid))
    job.start()
    user = Session(CLAUDE_PID=str(process().pid))
    user.start("resume")
    return job, user


def test_a_jobs_grace_begins_when_it_hears_of_a_pause_that_a_question_has_met(job_and_user):
    job, user = job_and_user
    user.prompt("how far did you get?")
    assert [user.step(five_hour=95).mode for _ in range(3)] == ["pause", None, None]
    assert job.step(five_hour=95).mode == "pause"
    assert [bool(job.step(five_hour=95).stop) for _ in range(5)] == [False] * 4 + [True]


def test_a_question_in_a_terminal_that_was_open_already_renews_no_grace(job_and_user):
    job, user = job_and_user
    assert not any(job.step(five_hour=95).stop for _ in range(5))
    assert user.prompt("how far did you get?").mode == "pause"
    assert job.step(five_hour=95).stop


@pytest.mark.parametrize(
    ("figures", "mode"), [({"five_hour": 95}, "pause"), ({"week": 85}, "wrap_up")]
)
def test_a_job_hears_of_a_mode_that_a_look_has_seen_first(process, figures, mode):
    notifications = Notifications()
    job = Session(CLAUDE_PID=str(process().pid))
    job.start()
    job.step(week=10, five_hour=10)
    user = Session(CLAUDE_PID=str(process().pid))
    user.sample(**figures)
    assert user.start("resume").mode == mode
    assert [job.step(**figures).mode for _ in range(2)] == [mode, None]
    eventually(notifications.all)
    assert [each["type"] for each in notifications.all()] == [mode]


@pytest.mark.parametrize("job_is_told_too", [False, True])
def test_a_prompt_waives_a_pause_only_in_its_own_terminal(process, project, job_is_told_too):
    write_policy(project, five_hour={"enforce": True})
    job = Session(CLAUDE_PID=str(process().pid))
    job.start()
    assert job.step(five_hour=95).mode == "pause"
    if job_is_told_too:
        job.prompt("finish anyway")
    user = Session(CLAUDE_PID=str(process().pid))
    user.start("resume")
    user.prompt("how far did you get?")
    assert not any(user.step(five_hour=95).stop for _ in range(8))
    assert bool(job.step(five_hour=95).stop) != job_is_told_too


def test_a_killed_jobs_policy_does_not_pass_to_whoever_resumes_it(process):
    host = process()
    at_work(host, ORSTRUM_POLICY=json.dumps({"ceilings": {"session_usd": 2}}))
    end(host)
    assert "of $2.00" not in session_in(process()).start("resume").line


@pytest.mark.parametrize("resumes", [False, True])
def test_a_jobs_policy_ends_with_the_job_although_a_terminal_stays_open(process, resumes):
    job = at_work(process(), ORSTRUM_POLICY=json.dumps({"ceilings": {"session_usd": 2}}))
    user = session_in(process())
    user.start("resume")
    job.send("SessionEnd")
    if resumes:
        user = session_in(process())
        assert "of $2.00" not in user.start("resume").line
    user.prompt()
    assert not any(user.step(usd=0.3).stop for _ in range(8))


def test_a_look_frees_nothing_that_is_held_for_the_jobs_request(process, project):
    write_policy(project, ceilings={"day_usd": 2})
    job = Session(CLAUDE_PID=str(process().pid))
    job.start()
    job.ask()
    session_in(process()).start("resume")
    with database.connect() as db:
        assert [entry.stage for entry in StoredBook(db).entries()] == ["in_flight"]


def test_a_user_who_takes_over_is_free_of_the_run_once_the_job_has_ended(process):
    host = process()
    begin(pid=host.pid, usd=2)
    job = at_work(host)
    user = session_in(process())
    user.start("resume")
    user.prompt()
    job.send("SessionEnd")
    assert not any(user.step(usd=0.3).stop for _ in range(8))


def test_a_stopped_terminal_that_stays_open_keeps_nobody_in_its_run(process, monkeypatch):
    monkeypatch.setattr("orstrum.processes.has_terminal", lambda process: True)
    host = process()
    begin(pid=host.pid, usd=1)
    first = session_in(host)
    first.start()
    assert steps_until_stop(first, 0.3) == 3
    second = session_in(process())
    second.start("resume")
    assert not second.prompt().stop
    assert first.prompt().stop


def test_a_stop_counts_for_its_run_although_the_user_has_gone_on_outside_it(process):
    host = process()
    run = begin(pid=host.pid, usd=2)
    job = at_work(host)
    assert stops_in_five_more_steps(job)
    job.send("SessionEnd")
    user = session_in(process())
    user.start("resume")
    assert not user.prompt().stop
    with database.connect() as db:
        assert [each.stop.block.key for each in receipt.close(db, run).stopped] == ["run --usd"]
