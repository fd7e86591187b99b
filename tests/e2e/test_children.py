"""Agent programs that a session starts spend from that session's ceiling."""

import json
import shlex

import pytest

from tests.support.claude import PROGRAM
from tests.support.cli import eventually, write, write_policy
from tests.support.messages_api import MODEL, THIRTY_CENTS, bash, steps
from tests.support.terminal import Terminal

CHILD = [str(PROGRAM), f"--model={MODEL}", "--allowedTools=Bash", "-p", "SCRIPT:child"]


@pytest.fixture
def claude(claude):
    claude.use_api_key()  # the host keeps a subscription's token from its commands
    claude.api.usage = THIRTY_CENTS
    claude.api.scripts["child"] = steps(5)
    write_policy(claude.project, ceilings={"session_usd": 1})
    return claude


@pytest.mark.parametrize(
    "command",
    [
        "env -u CLAUDE_CODE_SESSION_ID {child} > ../project/out",
        "(setsid {child} > ../project/out &); until [ -s ../project/out ]; do sleep 0.1; done",
    ],
    ids=["by its ancestors", "detached"],
)
def test_a_child_with_no_ceiling_of_its_own_stops_at_its_parents(claude, tmp_path, command):
    child = f"{shlex.join(CHILD)} < /dev/null"
    command = f"cd {tmp_path / 'tmp'}; {command.format(child=child)}"
    run = claude.run([bash(command), *steps(5)], "--permission-mode=manual")

    assert [len(claude.api.seen(script)) for script in ("main", "child")] == [1, 2]
    assert "of the session that started it" in (claude.project / "out").read_text()
    assert "$0.90 of $1.00 is spent" in run.result["result"]
    report = json.loads(claude.orstrum("report", "--json").stdout)
    assert report["total"]["usd"] == pytest.approx(0.9)


def test_a_persons_session_in_a_terminal_with_the_parents_variables_is_no_child(claude):
    with claude.interactive([bash("echo -n $CLAUDE_CODE_SESSION_ID > id"), *steps(5)]) as parent:
        parent.send("go")
        parent.wait("Orstrum stopped this session")
        claude.env["CLAUDE_CODE_SESSION_ID"] = (claude.project / "id").read_text()
        with claude.interactive() as person:
            person.wait("session $0.00 of $1.00")
            person.send("SCRIPT:child")
            # The first mention is the notice of the parent's stop.
            person.wait("ceilings.session_usd: $0.90 of $1.00", count=2)
        assert len(claude.api.seen("child")) == 3

        claude.api.scripts["child"] = steps(5)
        out = write(claude.project / "out", "")
        with Terminal(["bash", "--norc"], claude.project, claude.env) as shell:
            shell.send(f"{shlex.join(CHILD)} > out")
            eventually(out.read_text)
        assert len(claude.api.seen("child")) == 6
