"""Agents that a script starts, and answers that follow a schema."""

import json

from orstrum.hook import lifecycle
from tests.support.cli import write_policy
from tests.support.messages_api import THIRTY_CENTS, steps, tool

SCHEMA = json.dumps({"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"]})


def run_workflow(claude, body):
    claude.api.usage = THIRTY_CENTS
    script = f"export const meta = {{name: 'w', description: 'w'}}\n{body}"
    return claude.run([tool("Workflow", script=script)], "--allowedTools=Workflow")


def test_a_workflow_starts_no_agent_past_the_ceiling(claude):
    write_policy(claude.project, ceilings={"session_usd": 2})
    claude.api.scripts = {f"w{n}": steps(2) for n in range(12)}
    run_workflow(claude, "for (let n = 0; n < 12; n++) await agent('SCRIPT:w' + n)")
    assert 150 <= 30 * len(claude.api.requests) <= 200


def test_a_workflow_agents_structured_report_is_never_denied(claude):
    write_policy(claude.project, scope={"tools": ["Workflow"]})
    claude.api.scripts["w"] = [tool("StructuredOutput", a="FOUND")]
    run_workflow(claude, f"return await agent('SCRIPT:w', {{schema: {SCHEMA}}})")
    assert "FOUND" in claude.api.seen()[-1].text


def test_a_run_that_has_given_its_structured_answer_was_not_stopped(claude):
    claude.api.usage = THIRTY_CENTS
    write_policy(claude.project, ceilings={"session_usd": 1})
    run = claude.run([*steps(2), tool("StructuredOutput", a="FOUND")], "--json-schema", SCHEMA)
    assert run.result["terminal_reason"] == "completed"
    assert not claude.status()["stopped"]


def test_a_workflow_starts_no_agent_under_a_ceiling_once_python_is_gone(claude, home):
    write_policy(claude.project, ceilings={"session_usd": 9})
    runtime = claude.config / "skills/orstrum/hooks/runtime"
    claude.api.scripts = {f"w{n}": steps(2) for n in range(4)}

    def remove_python():
        if claude.api.seen("w0"):
            runtime.unlink(missing_ok=True)
            lifecycle.end_all(home / ".local/state/orstrum")  # a server would go on checking

    claude.api.before_answer = remove_python
    run_workflow(claude, "for (let n = 0; n < 4; n++) await agent('SCRIPT:w' + n)")
    assert [bool(claude.api.seen(f"w{n}")) for n in range(4)] == [True, False, False, False]
