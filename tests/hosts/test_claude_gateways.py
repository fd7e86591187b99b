"""Hooks, report and replay agree on responses that come through a gateway or a fallback."""

import json
import time

import pytest

from tests.support.cli import orstrum
from tests.support.session import Session
from tests.support.spend import HAIKU, MILLION, append, record, response, rows, usd

NOW = time.time() - 600


def line(second, input, output, stop=None, request=None, id="relay", **fields):
    made = response(id, input, output, requestId=request, at=NOW + second, **fields)
    made["message"]["stop_reason"] = stop
    return made


def prompt(second):
    return record("user", NOW + second, message={"role": "user", "content": "go on"})


def result(second):
    content = [{"type": "tool_result", "tool_use_id": "relay-Bash", "content": "ok"}]
    return record("user", NOW + second, message={"role": "user", "content": content})


def progress(relayed):
    return record("progress", NOW, data={"agentId": "a", "message": relayed})


def fallback(*attempts):
    served = {"type": "fallback_message", "model": HAIKU, "input_tokens": 10, "output_tokens": 5}
    return [line(0, 10, 5, request="r", usage={"iterations": [*attempts, served]})]


def attempt(model, output):
    return {"type": "message", "model": model, "input_tokens": 100, "output_tokens": output}


# The lines, and then the fresh input, the output and the responses that they amount to.
TRANSCRIPTS = {
    "an opening estimate": ([line(0, 900, 0), line(1, 100, 30, "end_turn")], (100, 30, 1)),
    "an estimate with a request id": (
        [line(0, 900, 40, request="r"), line(1, 100, 30, request="r")],
        (100, 30, 1),
    ),
    "an opening count of nothing": ([line(0, 0, 0), line(1, 100, 30)], (100, 30, 1)),
    "a call answered before the last line": (
        [line(0, 900, 1, tools=["Bash"]), result(1), line(2, 100, 30, "tool_use")],
        (100, 30, 1),
    ),
    "one id and many request ids": (
        [line(n, 100, 30, request=f"r{n}") for n in range(3)],
        (300, 90, 3),
    ),
    "one id and one timestamp": (
        [line(0, 100 + n, 30, request=f"r{n}") for n in range(3)],
        (303, 90, 3),
    ),
    "one id, with prompts between": (
        [line(0, 100, 30), prompt(1), line(2, 100, 30), line(3, 100, 30)],
        (200, 60, 2),
    ),
    "one id, with results between": (
        [line(0, 100, 30, tools=["Bash"]), result(1), line(2, 200, 30)],
        (300, 60, 2),
    ),
    "one id, with a result and a prompt between": (
        [line(0, 100, 30, "tool_use", tools=["Bash"]), result(1), prompt(2), line(3, 100, 30)],
        (200, 60, 2),
    ),
    "an estimate on the line just before": (
        [line(0, 900, 0, uuid="a"), line(1, 100, 30, parentUuid="a")],
        (100, 30, 1),
    ),
    "one id and estimates too": (
        [line(0, 900, 0), line(1, 100, 30), prompt(2), line(3, 900, 0), line(4, 200, 30)],
        (300, 60, 2),
    ),
    "a line written twice": ([line(0, 100, 30), prompt(1), line(0, 100, 30)], (100, 30, 1)),
    "an attempt declined partway": (fallback(attempt("claude-fable-5", 7)), (110, 12, 1)),
    "an attempt declined at once": (fallback(attempt("claude-fable-5", 0)), (10, 5, 1)),
    "a pass of the model that served": (fallback(attempt(HAIKU, 2)), (10, 5, 1)),
    "a subagent known only from progress": (
        [progress(line(0, 100, 1, request="r")), progress(line(1, 100, 30, request="r"))],
        (100, 30, 1),
    ),
}
each_transcript = pytest.mark.parametrize(("lines", "right"), TRANSCRIPTS.values(), ids=TRANSCRIPTS)


def counted(**options):
    sums = rows(**options)["s1"]
    return sums.input, sums.output, sums.requests


@each_transcript
def test_a_report_and_a_replay_count_each_response_once(lines, right):
    path = append("s1", prompt(-1), *lines)
    assert counted() == right
    [replayed] = json.loads(orstrum("replay", "--json", path).stdout)["sessions"]
    assert replayed["responses"] == right[2]
    assert replayed["spent"] == {"tokens": right[0] + right[1], "usd": usd()["s1"]}


@each_transcript
def test_hooks_count_the_same_line_by_line_and_so_does_a_copy(lines, right):
    session = Session()
    session.start()
    for each in lines:
        append("s1", each)
        session.send("PostToolBatch", tool_calls=[])
    assert counted(update=False) == right
    append("../backup/s1", *lines)
    assert counted() == right


def test_a_relays_responses_stay_apart_across_sessions_and_count_once_across_forks():
    own = [line(0, 100, 30, request="r1"), line(1, 200, 30, request="r2")]
    append("s1", *own)
    other = [line(n, 1000 * (n + 1), 30, request=f"o{n}", sessionId="s2") for n in range(2)]
    append("s2", *other)
    copies = [each | {"sessionId": "fork", "requestId": "another"} for each in own]
    later = line(9, 400, 30, request="r3", sessionId="fork")
    append("fork", record("queue-operation", NOW + 5), *copies, later)
    assert {id: sums.input for id, sums in rows().items()} == {"s1": 300, "s2": 3000, "fork": 400}


def test_a_declined_attempt_costs_what_its_own_model_does():
    append("s1", *fallback(attempt("claude-opus-4-6", MILLION)))
    assert usd("model")["claude-opus-4-6"] == pytest.approx(25.0005)


@pytest.mark.parametrize("file", ["s1/subagents/agent-a", "agent-a"])
def test_progress_counts_for_nothing_beside_the_subagents_own_file(file):
    append("s1", progress(line(0, 900, 0, id="stray")))
    append(file, line(1, 100, 30, agentId="a"))
    assert counted() == (100, 30, 1)
