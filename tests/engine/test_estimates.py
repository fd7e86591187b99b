"""An estimate follows what has changed since the last request, so that no stop is false."""

import pytest

from tests.support.cli import write_policy
from tests.support.hosts import Codex, Gemini
from tests.support.lagging import Lagging
from tests.support.session import Session, limited


def test_a_compaction_that_makes_room_lifts_a_stop(project, clock):
    session = limited(project, session_usd=2)
    session.respond(cache_read_input_tokens=400_000)  # $0.08
    session.send("Stop")
    clock.advance(10 * 60)
    assert "about $2.00" in session.prompt().stop
    session.start("compact")
    assert session.prompt().stop is None


def test_a_context_that_the_user_has_rewound_is_priced_at_its_new_size(project, clock):
    write_policy(project, ceilings={"session_usd": 2})
    session = Session()
    session.start()
    session.respond(cache_read_input_tokens=400_000)
    session.send("Stop")
    clock.advance(10 * 60)
    session.figures["context"] = {"tokens": 400_000}
    assert "about $2.00" in session.prompt().stop
    session.figures["context"] = {"tokens": 20_000}
    assert session.prompt().stop is None


def test_the_status_line_drops_a_stop_once_its_day_is_over(project, clock):
    session = limited(project, day_usd=1)
    assert session.step(usd=0.9).stop
    assert session.redraw().startswith("stopped")
    clock.advance(86_400)
    assert not session.redraw().startswith("stopped")


def test_a_compacted_uncached_context_is_not_priced_at_its_old_size(project, clock):
    session = limited(project, session_usd=3)
    session.respond(input_tokens=400_000)  # $1.60, through a gateway that does not cache
    session.send("Stop")
    session.start("compact")
    assert session.prompt().stop is None


def test_one_cache_miss_on_codex_is_not_taken_for_the_usual_request(project, clock):
    write_policy(project, ceilings={"session_usd": 1.5})
    codex = Codex()
    codex.start()
    for number, cached in enumerate((200_000, 200_000, 200_000, 0)):  # $0.10 each, then $0.40
        usage = {"input_tokens": 200_500, "cached_input_tokens": cached, "output_tokens": 100}
        ids = {"session_id": codex.id, "thread_id": codex.id, "response_id": f"r{number}"}
        codex.record("token_usage_record", **ids, model="gpt-4.1", usage=usage)
    assert codex.prompt().refusal == ""


def test_fast_mode_is_estimated_at_its_price_when_the_transcript_trails(project, clock):
    write_policy(project, ceilings={"session_usd": 2.2})
    session, usage = Session(), {"input_tokens": 50_000, "output_tokens": 5_000}
    for _ in range(2):
        session.respond(**usage, speed="fast")  # $0.60 each
    session.prompt()
    session.ask()
    session.answer(**usage)  # the bridge shows no speed
    assert "$1.80 of $2.20 is spent" in session.ask().stop


def test_a_response_that_is_still_streaming_is_no_measure_of_a_subagent(project):
    session = limited(project, session_usd=1)
    session.step(usd=0.45)
    session.respond(usd=0.001)
    assert session.attempt("Agent").decision == "deny"


def test_a_first_response_that_is_still_streaming_is_no_measure_of_a_first_request(project):
    write_policy(project, ceilings={"session_usd": 3})
    session = Lagging(gate=True, lag=0).go()
    session.begin()
    session.respond(usd=0, input_tokens=50_000)  # $0.20, and its output is yet to come
    session.attempt("Agent")
    replies = [session.ask(f"early{number}") for number in range(12)]
    session.answer(usd=0.1, input_tokens=50_000)
    replies += [session.ask(f"late{number}") for number in range(12)]
    assert replies.count({}) == 9  # at $0.30 each, beside their parent's


def test_a_refused_prompt_is_no_part_of_the_next_estimate(project):
    session = limited(project, session_usd=1)
    session.step(usd=0.3)
    session.send("Stop")
    assert session.prompt("word " * 120_000).stop
    assert session.prompt("Then leave the log out.").stop is None


@pytest.mark.parametrize("tool", ["run_shell_command", "mcp_logs_fetch"])
def test_output_that_gemini_keeps_from_the_model_is_no_part_of_the_estimate(project, tool):
    write_policy(project, ceilings={"session_usd": 2})
    gemini = Gemini()
    gemini.shell = tool
    gemini.start()
    gemini.prompt()
    gemini.spend(0.1)
    heard = gemini.run("make", "a line of the build's log\n" * 200_000)
    assert not heard.refusal


@pytest.mark.parametrize("lag", [0, 2])
def test_a_fork_is_estimated_by_its_parents_latest_response_whatever_the_lag(project, lag):
    write_policy(project, ceilings={"subagent_usd": 0.1})
    session = Lagging(gate=True, lag=lag).go()
    session.work(0.01, most=3)
    session.work(0, most=1, cache_read_input_tokens=700_000)  # $0.14
    session.send("SubagentStart", agent_id="f", agent_type="fork")
    assert not session.begin("f")


def test_a_compaction_within_a_command_is_priced_at_that_commands_model(project):
    write_policy(project, ceilings={"session_usd": 0.6})
    session = Session(model="claude-sonnet-4-6")
    session.figures["model"] = "claude-opus-4-5"  # the session's own
    session.start()
    session.prompt()
    session.ask()
    session.answer(cache_read_input_tokens=170_000)
    assert session.send("turn.step") == {}
    assert session.send("PreCompact", trigger="auto") == {}
