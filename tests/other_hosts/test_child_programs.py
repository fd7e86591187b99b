"""A child can be of any host, and so can its parent."""

import shlex

from tests.support.cli import write, write_policy

# By default, a host returns from a command that is still running.
PATIENCE = {"codex": {"yield_time_ms": 120_000}, "gemini": {}, "copilot": {"initial_wait": 120}}


def test_a_child_spends_from_the_ceiling_of_the_session_that_started_it(host):
    write_policy(host.project, ceilings={"session_usd": host.usd * 5.5})
    host.api.heeds = True
    host.api.scripts["child"] = host.steps(9)
    child = shlex.join([host.name, *host.headless(resume=False), "SCRIPT:child"])
    # A host keeps some of its own settings from its commands, and the child needs the same API.
    variables = shlex.join(f"{name}={value}" for name, value in host.env.items())
    write(host.project / "child.sh", f"env {variables} {child} < /dev/null")
    start = host.shell("sh child.sh")
    start.calls[0][1].update(PATIENCE[host.name])
    host.run([*host.steps(1), start, *host.steps(9)])

    assert host.api.seen("child")
    assert 4 <= len(host.api.requests) <= 5
