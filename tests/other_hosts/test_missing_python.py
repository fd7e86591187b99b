from tests.support.cli import write_policy
from tests.support.interpreter import behind_a_script


def test_a_missing_python_ends_the_work_and_refuses_a_new_session(host, tmp_path):
    (hooks,) = tmp_path.rglob("orstrum/hooks")
    behind_a_script(hooks, host.project / "python")
    policy = write_policy(host.project, ceilings={"session_usd": 50})
    host.run([host.shell("rm python"), *host.steps(2)])
    assert host.steps_run() == 0
    # Codex has no hook that ends a turn, and this model ignores the request to end it.
    assert len(host.api.requests) == {"codex": 4, "copilot": 2, "gemini": 1}[host.name]
    host.orstrum("status", "--check", code=4)

    requests = len(host.api.requests)
    host.run(host.steps(2))
    assert len(host.api.requests) == requests

    policy.unlink()
    host.run(host.steps(2))
    assert host.steps_run() == 2
