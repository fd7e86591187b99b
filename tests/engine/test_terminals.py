"""One session in two processes: a job, and a user who looks in on it or takes it over."""

import json

import pytest

from orstrum.run import receipt
from orstrum.store import database
from orstrum.store.book import StoredBook
from tests.cli.test_run import begin, steps_until_stop
from tests.support.cli import write_policy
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
