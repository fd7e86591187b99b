"""Whatever a field holds, reading it raises nothing."""

import copy
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orstrum import hosts
from orstrum.core.model.verdict import Verdict
from orstrum.hosts.common.extract import Extract
from orstrum.invocation import Invocation
from tests.support.hosts import SAMPLES, Cursor, VsCode, append, copilot_usage

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
scalars = st.none() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text()
anything = st.recursive(
    scalars | st.booleans() | st.integers() | st.sampled_from(["\0", "\ud800", "/", "."]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=4,
)


def documented(host):
    call = {"tool_name": host.shell, "tool_input": {"command": "ls"}, **host.result("out", 1)}
    edit = {"tool_name": host.write, "tool_input": host.writing("/a"), "error_message": "no"}
    rest = {"prompt": "orstrum status", "input_tokens": 9, "cache_read_tokens": 3}
    common = [{"hook_event_name": event, **host.common(), **rest} for event in host.events]
    return [payload | fields for payload in common for fields in (call, edit)]


def payloads(name):
    real = [json.loads(file.read_text()) for file in sorted(SAMPLES.glob(f"{name}/payloads/*"))]
    return real + {"copilot": documented(VsCode()), "cursor": documented(Cursor())}.get(name, [])


def places(value):
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def spoil(data, record):
    record = copy.deepcopy(record)
    for _ in range(data.draw(st.integers(1, 3))):
        found = list(places(record))
        holder, key = found[data.draw(st.integers(0, len(found) - 1))]
        holder[key] = data.draw(anything)
    return record


def read(name, path):
    extract = Extract(str(path))
    hosts.transcripts(name).read(extract)
    json.dumps(extract.memo)
    for request in extract.requests:
        assert min(request.input, request.output, request.cache_read, request.cache_write) >= 0
        assert {type(request.id), type(request.session), type(request.model)} == {str}
    return extract


@pytest.mark.parametrize("name", hosts.HOOKS_FILES)
@seeded
@given(data=st.data(), action=st.sampled_from(["", "ask", "deny", "stop"]))
def test_any_payload_is_an_event_with_a_reply_or_nothing(name, data, action):
    known = payloads(name)
    payload = spoil(data, known[data.draw(st.integers(0, len(known) - 1))])
    assert hosts.caller(payload) in hosts.NAMES
    if event := hosts.events(name).parse(payload, Invocation.current(), 0):
        verdict = Verdict()
        verdict.action, verdict.for_agent, verdict.for_user = action, ["line"], ["line"]
        json.dumps(hosts.events(name).reply(event, verdict))


@pytest.mark.parametrize("name", ["codex", "gemini"])
@seeded
@given(data=st.data())
def test_a_transcript_is_read_to_its_end_whatever_its_records_hold(name, data, tmp_path):
    original = data.draw(st.sampled_from(sorted(SAMPLES.glob(f"{name}/*/*.jsonl"))))
    records = [json.loads(line) for line in original.read_text().splitlines()]
    for index in data.draw(st.lists(st.integers(0, len(records) - 1), min_size=1, max_size=6)):
        records[index] = spoil(data, records[index])
    file = tmp_path / "chats/session.jsonl"
    file.unlink(missing_ok=True)
    append(file, *records)
    assert read(name, file).position == file.stat().st_size


@settings(seeded, max_examples=100)
@given(column=st.sampled_from(["model", "input_tokens", "agent_id", "created_at"]), value=scalars)
def test_copilots_table_is_read_to_its_end_whatever_its_rows_hold(column, value):
    copilot_usage({"session_id": "s1", "model": "gpt-4.1", column: value})
    (path,) = hosts.transcripts("copilot").find(hosts.account("copilot", Invocation.current()), {})
    assert read("copilot", path).position == hosts.transcripts("copilot").size(path)
