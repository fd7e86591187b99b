"""Cases of the book, with and without the gate, however far the transcript trails."""

import json
import os
import subprocess
import time
from unittest.mock import Mock

import pytest

from orstrum.core.model.reservation import Stage
from orstrum.engine import waiting
from orstrum.engine.waiting import PATIENT_RESERVATION_SECONDS
from orstrum.posix import sleep
from orstrum.store import database
from orstrum.store.book import StoredBook
from tests.support import spend
from tests.support.cli import write_policy
from tests.support.hosts import Claude, Codex
from tests.support.lagging import NO_TRANSCRIPT, Lagging
from tests.support.session import HOUR, Session

pytestmark = pytest.mark.usefixtures("clock")
WAYS = [(True, 0), (True, 3), (False, 0), (False, 2)]


@pytest.fixture(params=WAYS, ids=lambda way: f"{'gate' if way[0] else 'hooks'}, lag {way[1]}")
def opened(request, project, monkeypatch):
    """Opens a session under some ceilings, and sends its first prompt."""
    monkeypatch.setattr("orstrum.engine.jobs.start", lambda *arguments, **options: None)
    gate, lag = request.param

    def open_session(id="s1", pid=None, **ceilings):
        if ceilings:
            write_policy(project, ceilings=ceilings)
        return Lagging(id, gate=gate, lag=lag, CLAUDE_PID=str(pid or os.getpid())).go()

    return open_session


@pytest.mark.parametrize(
    ("ceiling", "usd", "requests"), [(3, 0.3, 10), (3.29, 0.3, 10), (4, 0.6, 6)]
)
def test_steady_work_makes_every_request_that_fits_and_no_other(opened, ceiling, usd, requests):
    assert opened(session_usd=ceiling).work(usd) == requests


@pytest.mark.parametrize(("limit", "calls"), [(1, 3), (2, 6), (3, 10)])
def test_a_tool_makes_every_call_that_fits_and_no_other(opened, monkeypatch, limit, calls):
    session = opened(tool_usd={"Bash": limit})
    flush_during_waits(session, monkeypatch)
    session.begin()
    session.finish(0.3)
    while session.begin() and not session.attempt().decision and len(session.served) < 20:
        session.finish(0.3)
    assert len(session.served) == calls


def flush_during_waits(session, monkeypatch):
    """The lines arrive only if Orstrum waits for them."""
    monkeypatch.setattr("orstrum.engine.lag.WAIT_SECONDS", 60)
    monkeypatch.setattr(time, "sleep", lambda seconds: session.flush())


def test_a_guessed_cost_denies_no_tool(opened):
    session = opened(tool_usd={"Bash": 1})
    for _ in range(2):
        session.begin()
        session.finish(0.3)
    session.flush()
    assert not session.attempt().decision


def test_the_modes_come_at_the_same_steps_whatever_the_lag(opened, monkeypatch):
    session = opened(session_usd=5)
    flush_during_waits(session, monkeypatch)
    modes = {}
    while session.begin():
        if mode := session.finish(0.3).mode:
            modes[len(session.served)] = mode
    assert modes == {9: "conserve", 13: "wrap_up"}


@pytest.mark.parametrize(("fate", "room"), [("under way", 5), ("killed", 5), ("long dead", 6)])
def test_another_sessions_request_is_held_until_it_cannot_be_charged(opened, clock, fate, room):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as host:
        other = opened("other", host.pid, day_usd=3)
        other.work(0.3, most=4)
        other.flush()
        assert other.begin()
        if fate != "under way":
            host.kill()
            host.wait()
        clock.advance(HOUR if fate == "long dead" else 2)
        assert opened().work(0.3, most=room + (fate != "under way")) == room


def test_each_response_counts_once_when_its_line_arrives(opened):
    session = opened(session_usd=10)
    session.work(0.3, most=5)
    session.flush()
    session.send("Stop")
    assert "session $1.50 of" in session.start("compact").line


def test_allow_lets_in_exactly_what_it_adds(opened):
    session = opened(session_usd=3)
    session.work(0.3)
    session.flush()
    session.command("allow 0.9")
    assert session.go().work(0.3) == 3


@pytest.mark.parametrize("ceiling", ["session_usd", "day_usd"])
def test_other_sessions_dear_first_requests_refuse_nothing_under_an_unused_ceiling(
    opened, clock, ceiling
):
    earlier = opened("earlier", session_usd=9)
    earlier.work(2, most=1)
    earlier.flush()
    earlier.send("SessionEnd")
    clock.advance(24 * HOUR)
    assert opened(**{ceiling: 1}).work(0.1, most=1) == 1


def test_a_new_session_gets_no_free_request_under_a_used_ceiling(opened):
    earlier = opened("earlier", day_usd=3.2)
    earlier.work(0.3)
    earlier.flush()
    earlier.send("SessionEnd")
    assert opened().work(0.3) == 0


@pytest.mark.parametrize("lag", [0, 2, NO_TRANSCRIPT])
class TestUnderTheGate:
    def test_a_stop_gives_exact_figures(self, project, lag):
        write_policy(project, ceilings={"session_usd": 1})
        session = Lagging(gate=True, lag=lag).go()
        assert session.work(0.3) == 3
        assert "$0.90 of $1.00 is spent, and the next would cost about $0.30" in session.stop

    def test_a_request_waits_for_another_that_may_cost_less(self, project, lag):
        write_policy(project, ceilings={"session_usd": 1})
        session = Lagging(gate=True, lag=lag).go()
        session.work(0.3, most=2)
        assert session.begin("a")
        assert session.ask() == {"wait": True}
        session.finish(0.05, "a")
        assert session.ask() == {}

    def test_a_large_result_is_part_of_the_next_estimate(self, project, lag):
        write_policy(project, ceilings={"session_usd": 0.5})
        session = Lagging(gate=True, lag=lag).go()
        session.begin()
        session.finish(0.01, result="word " * 120_000, cache_creation_input_tokens=10_000)
        assert "about $0.76" in session.ask().stop

    @pytest.mark.parametrize("reader", ["its own hooks", "a report"])
    def test_the_gates_count_completes_lines_that_were_written_too_early(self, lag, reader):
        session = Lagging(gate=True, lag=lag).go()
        for usd in (0.1, 0.2, 0.4, 0.8):
            session.begin()
            session.finish(usd, written=0)
        session.flush()
        if reader == "a report":
            spend.usd()
        session.send("SessionEnd")
        assert spend.usd() == {"s1": 1.5}


def test_a_line_that_is_read_while_its_response_streams_is_completed():
    session = Lagging(gate=True, lag=0).go()
    session.begin()
    session.respond(usd=0)
    session.attempt()
    session.answer(usd=0.2)
    assert spend.usd() == {"s1": 0.2}


def test_the_gates_count_completes_no_other_response():
    session = Lagging(gate=True, lag=0).go()
    session.begin()
    session.respond(usd=0, input_tokens=25_000)
    session.answer(usd=0.2)
    session.send("Stop")
    assert spend.usd() == {"s1": 0.1}


def test_a_subagent_brings_its_spend_through_two_clears(project):
    write_policy(project, ceilings={"subagent_usd": 1.6})
    sessions = [Lagging(id, gate=True, lag=0) for id in ("s1", "s2", "s3")]
    for session in sessions[:2]:
        session.work(0.3, "a", most=2)
    assert sessions[2].ask("a", earlier_sessions=["s1", "s2"]) == {}
    sessions[2].finish(0.3, "a")
    assert "$1.50 of $1.60" in sessions[2].ask("a", earlier_sessions=["s1", "s2"]).stop


def test_a_killed_host_that_nobody_has_reaped_makes_no_one_wait(project):
    write_policy(project, ceilings={"day_usd": 0.7})
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as host:
        killed = Lagging("killed", gate=True, lag=0, CLAUDE_PID=str(host.pid)).go()
        killed.work(0.3, most=1)
        assert killed.begin()
        host.kill()
        os.waitid(os.P_PID, host.pid, os.WEXITED | os.WNOWAIT)
        answer = Lagging(gate=True, lag=0).go().ask()
    assert "$0.30 of $0.70 is spent, $0.30 is reserved" in (answer.stop or "")


@pytest.mark.parametrize("gate", [True, False])
def test_a_request_stays_reserved_while_the_machine_sleeps(project, clock, monkeypatch, gate):
    write_policy(project, ceilings={"week_usd": 0.7})
    clock.advance(24 * HOUR)  # to a Monday
    monkeypatch.setattr(sleep, "seconds_asleep", lambda: 500)
    first = Lagging("first", gate=gate, lag=0).go()
    first.work(0.3, most=1)
    assert first.begin()

    clock.advance(8 * HOUR)
    monkeypatch.setattr(sleep, "seconds_asleep", lambda: 500 + 8 * HOUR)
    second = Lagging("second", gate=gate, lag=0).go()
    if gate:
        assert second.ask().get("wait")
    else:
        assert "$0.30 is reserved" in (second.stop or "")

    clock.advance(16 * 60)  # awake, and still without an answer
    assert second.go().begin()


def test_a_request_that_outlasts_its_reservation_counts_once(project, clock):
    write_policy(project, ceilings={"session_usd": 1})
    session = Lagging(gate=True, lag=0).go()
    session.begin()
    clock.advance(HOUR)
    session.respond(usd=0.3)
    session.attempt()  # a call can start while its response is still streaming
    session.answer(usd=0.3)
    assert session.work(0.3) == 2


def test_a_subagent_that_no_hook_has_named_counts_once_after_a_long_turn(project, clock):
    session = Lagging(gate=True, lag=0).go()
    session.begin("unnamed")
    session.answer("unnamed", 0.5)
    session.respond(agent="unnamed", usd=0.5)
    clock.advance(HOUR)
    session.work(0.1, most=1)
    session.send("SessionEnd")
    assert spend.usd() == {"s1": 0.6}
    write_policy(project, ceilings={"day_usd": 9})
    assert "day $0.60 of" in Session("later").start().line


def test_the_next_session_completes_a_line_that_came_after_its_session_ended(clock):
    session = Lagging(gate=True, lag=1).go()
    session.begin()
    session.finish(0.4, written=0)
    session.send("SessionEnd")
    session.flush()
    spend.usd()  # a report reads the line first
    clock.advance(HOUR)
    Session("later").start()
    assert spend.usd() == {"s1": 0.4}


def test_an_early_request_is_reserved_once_or_leaves_no_trace(project):
    write_policy(project, ceilings={"day_usd": 1})
    session = Lagging(gate=True, lag=0).go()
    other = Lagging("other", gate=True, lag=0).go()
    session.work(0.3, most=1)
    assert session.ask(early=True) == session.ask() == {}
    assert other.ask() == {}
    other.finish(0.3)
    assert other.ask() == {"wait": True}
    session.finish(0.3)
    assert session.ask(early=True) == {"wait": True}
    assert not session.redraw().startswith("stopped")
    assert "day_usd" in session.ask().stop
    assert session.redraw().startswith("stopped")


@pytest.mark.parametrize("kind", [Claude, Codex])
@pytest.mark.parametrize("interrupted", [False, True])
def test_a_patient_hosts_hook_waits_for_a_slow_request(project, monkeypatch, kind, interrupted):
    # Codex needs room for a closing report too.
    write_policy(project, ceilings={"day_usd": 1.1 if kind is Codex else 0.8})
    other = Lagging("other", gate=True, lag=0).go()
    other.work(0.3, most=1)
    assert other.begin()
    host = kind()
    host.start()
    waited = []

    def sleep_a_minute(_):
        waited.append(60)
        if len(waited) == 3:
            other.finish(0.01)
            if interrupted:  # the hook's process is gone, and its host lives on
                monkeypatch.setattr(waiting, "processes", Mock(is_running=lambda pid: pid != hook))

    hook = os.getpid()
    monkeypatch.setattr(waiting, "PATIENT_RESERVATION_SECONDS", PATIENT_RESERVATION_SECONDS)
    monkeypatch.setattr(waiting, "time", Mock(sleep=sleep_a_minute, monotonic=lambda: sum(waited)))
    assert not host.prompt().refusal
    assert len(waited) == 3
    with database.connect() as db:
        entries = StoredBook(db).of_other_sessions("other")
    reserved = [entry for entry in entries if entry.stage == Stage.IN_FLIGHT]
    assert len(entries) <= 2 * len(reserved)  # Codex's closing report has an entry beside it
    assert len(reserved) == (0 if interrupted else 1)


class TestARequestThatWaitsForRoom:
    @pytest.fixture(autouse=True)
    def sessions(self, project, clock):
        write_policy(project, ceilings={"day_usd": 0.8}, conserve={"effort": "low"})
        self.other = Lagging("other", gate=True, lag=0).go()
        self.other.work(0.3, most=1)
        assert self.other.begin()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as self.host:
            self.waiting = Lagging(gate=True, lag=0, CLAUDE_PID=str(self.host.pid)).go()
            yield

    def ask(self, monkeypatch, meanwhile, *, others_usd=0.01):
        """Ask for a request. While it waits, something happens and the other request ends."""
        happenings = [lambda: self.other.finish(others_usd), meanwhile]
        monkeypatch.setattr("orstrum.engine.waiting.RESERVATION_SECONDS", 60)
        monkeypatch.setattr(time, "sleep", lambda _: [happenings.pop()() for _ in range(2)])
        answer = self.waiting.ask(request_id="r1", effort="high")
        assert not happenings
        monkeypatch.setattr("orstrum.engine.waiting.RESERVATION_SECONDS", 0)
        return answer

    def ask_as_newcomer(self):
        return Lagging("newcomer", gate=True, lag=0).go().ask()

    def interrupt(self):
        self.waiting.send("turn.step.end", given_up="r1")

    def kill(self):
        self.host.kill()
        self.host.wait()

    def test_keeps_its_savings_and_is_reserved(self, monkeypatch):
        self.waiting.sample(week=60)
        assert self.ask(monkeypatch, lambda: None) == {"effort": "low"}
        assert self.ask_as_newcomer() == {"wait": True}

    @pytest.mark.parametrize("fate", ["interrupt", "kill"])
    def test_holds_nothing_once_its_host_has_given_it_up(self, monkeypatch, fate):
        self.ask(monkeypatch, getattr(self, fate))
        assert self.ask_as_newcomer() == {}

    def test_is_not_stopped_after_an_interruption_but_the_next_one_is(self, monkeypatch):
        self.ask(monkeypatch, self.interrupt, others_usd=0.3)
        assert not self.waiting.redraw().startswith("stopped")
        assert "day_usd" in self.waiting.ask(request_id="r2").stop


def test_guesses_for_subagents_give_way_to_the_first_real_cost(project):
    write_policy(project, ceilings={"session_usd": 2})
    session = Lagging(gate=True, lag=2).go()
    assert [session.ask(agent) for agent in (None, "a", "b", "c")] == [{}] * 4
    session.finish(0.3)
    assert [session.ask(agent) for agent in ("d", None)] == [{}] * 2


class TestAHostWhoseTotalHasFallenBackAfterAKill:
    """It restores the total of its last clean end, which was $0.60."""

    @pytest.fixture(autouse=True)
    def killed(self, project, clock):
        write_policy(project, ceilings={"session_usd": 9})
        self.first = Lagging(gate=True, lag=0, CLAUDE_PID=str(os.getpid())).go()
        self.first.work(0.3, most=5)
        assert self.shown(self.first, 2.5) == "$2.50"  # a compaction has cost $1

    def resumed(self, pid, usd):
        session = Session(CLAUDE_PID=str(pid))
        session.start("resume")
        session.figures |= {"gate": True, "cost": {"usd": usd}}
        session.prompt()
        return session

    def shown(self, session, usd):
        session.figures["cost"] = {"usd": usd}
        return session.start("compact").line.split("session ")[1].split()[0]

    def test_loses_nothing_that_only_the_host_had_counted(self):
        session = self.resumed(1, 0.6)
        session.figures["cost"] = {"usd": 1.6}
        session.answer(usd=1)
        session.respond(usd=1)
        assert self.shown(session, 1.6) == "$3.50"
        assert self.shown(session, 2.1) == "$4.00"  # another compaction
        assert self.shown(self.resumed(2, 2.1), 2.2) == "$4.10"

    def test_counts_nothing_twice_if_the_first_process_lives_after_all(self):
        self.resumed(1, 0.6)
        assert self.shown(self.first, 2.6) == "$2.60"

    def test_counts_nothing_twice_if_its_total_is_restored_late(self):
        assert self.shown(self.resumed(1, 0), 2.5) == "$2.50"


def test_a_request_that_overtakes_anothers_response_does_not_hide_its_reading(clock):
    session = Lagging(gate=True, lag=0).go()
    session.begin()
    session.figures["respondedAt"] = responded_at = clock.now
    session.begin("a")  # the bridge sends a request with that time, and without the limits
    session.sample(five_hour=95)
    session.figures["respondedAt"] = responded_at
    assert session.finish(0.1).mode == "pause"


def test_a_subagent_that_outlives_a_clear_is_estimated_by_its_own_requests(project):
    write_policy(project, ceilings={"subagent_usd": 1})
    before = Lagging("s1", gate=True, lag=0)
    before.work(0.6, "a", most=1)
    before.respond(agent="a", usd=0.05)
    for _ in range(4):
        before.step(agent="a", usd=0.05)
    assert Lagging("s2", gate=True, lag=0).ask("a", earlier_sessions=["s1"]) == {}


def test_the_parent_hears_of_each_subagent_that_a_standing_stop_has_ended(project):
    write_policy(project, ceilings={"session_usd": 1})
    session = Lagging(gate=False, lag=0).go()
    assert session.finish(0.9, "a").stop
    assert session.finish(0.01, "b").stop
    session.command("allow 5")
    told = session.prompt().agent
    assert [f"Subagent {agent} did not finish" in told for agent in "ab"] == [True, True]


@pytest.mark.parametrize(
    ("event", "fields"),
    [
        ("Stop", {}),
        ("turn.cut", {}),
        ("turn.step.end", {"given_up": "r1"}),
        ("SessionStart", {"source": "resume"}),
    ],
)
def test_status_shows_a_session_with_the_gate_as_working_until_its_turn_is_over(event, fields):
    def state():
        return json.loads(session.command("status --all --json"))["sessions"][0]["state"]

    session = Lagging(gate=True, lag=0).go()
    session.work(0.1, most=1)
    assert state() == "working"
    session.send(event, **fields)
    assert state() == "idle"


def test_a_compactions_hook_never_lets_it_through_for_having_waited(project, monkeypatch):
    monkeypatch.setattr(waiting, "RESERVATION_SECONDS", 0)
    monkeypatch.setattr(waiting, "PATIENT_RESERVATION_SECONDS", 0)
    write_policy(project, ceilings={"day_usd": 1})
    session = Lagging(gate=True, lag=0).go()
    other = Lagging("other", gate=True, lag=0).go()
    session.work(0.3, most=1)
    other.work(0.3, most=1)
    assert other.begin()
    assert session.send("PreCompact", trigger="auto")["decision"] == "block"


def test_another_session_waits_for_a_long_compaction(project, clock):
    write_policy(project, ceilings={"day_usd": 1})
    session = Lagging(gate=True, lag=0).go()
    other = Lagging("other", gate=True, lag=0).go()
    session.work(0.3, most=1)
    other.work(0.3, most=1)
    assert session.send("PreCompact", trigger="auto") == {}
    clock.advance(100)
    assert other.ask() == {"wait": True}
