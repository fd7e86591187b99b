from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.cli import write, write_policy
from tests.support.messages_api import Turn
from tests.support.other_apis import CACHED, CLOSING, OUTPUT, PROMPT

MODES = r"Orstrum budget: .*?· (\w+) · mode (\w+)"
FAILING = "echo ran >> runs; echo 'Error: no such table' >&2; exit 3"


def test_the_line_reaches_the_model_at_the_start_and_on_a_change(host):
    write_policy(host.project, budget={"week_usd": host.usd * 4.5})
    host.run(host.steps(4))
    assert host.heard(MODES) == [
        [("metered", "normal")],
        [],
        [],
        [("metered", "conserve")],
        [("metered", "wrap_up")],
    ]


def test_a_repeated_failing_command_is_warned_of_and_then_denied(host):
    host.run([host.shell(FAILING)] * 5)
    assert [len(news) for news in host.heard("has failed 3 times")] == [0, 0, 0, 1, 0, 0]
    assert (host.project / "runs").read_text().count("ran") == 4
    assert "denied" in host.orstrum("why").lower()


def test_three_denials_end_the_work_until_the_user_speaks(host):
    host.run([host.shell(FAILING)] * 7 + host.steps(1))
    assert host.steps_run() == 0
    host.run(host.steps(1), resume=True)
    assert host.steps_run() == 1


def test_failing_edits_are_warned_of(host):
    write(host.project / "app.py", "x = 1\n")
    host.run([host.edit("app.py", f"missing_{n}()", "x = 2") for n in range(4)])
    assert sum(map(len, host.heard("3 edits in a row"))) == 1


def test_bloat_and_a_weakened_test_are_warned_of(host):
    write_policy(host.project, bloat={"context_tokens": PROMPT - 1, "tool_output_kb": 100})
    write(host.project / "test_app.py", "def test_app():\n    assert total() == 3\n")
    host.run(
        [host.edit("test_app.py", "    assert total() == 3", "    pass"), host.shell("seq 99999")]
    )
    for evidence in ("context holds 10,000 tokens", "KB of output"):
        assert evidence in host.api.seen()[-1]
    assert '"kind":"tampering"' in host.orstrum("audit", "export")
    assert len(host.heard("Orstrum: ")[1]) == 2


def test_a_session_ceiling_holds_until_the_user_allows_more(host):
    write_policy(host.project, ceilings={"session_usd": host.usd * 4.5})
    host.api.heeds = True
    host.run(host.steps(9))
    assert len(host.api.requests) == 4
    host.orstrum("status", "--check", code=4)

    host.run(host.steps(9), resume=True)
    host.run([], "orstrum allow 5", resume=True)
    assert len(host.api.requests) == 4
    host.run(host.steps(6), resume=True)
    assert host.steps_run() == 6


def test_a_later_session_gets_no_request_once_the_day_is_spent(host):
    write_policy(host.project, ceilings={"day_usd": host.usd * 3.5})
    host.api.heeds = True
    host.run(host.steps(9))
    host.run(host.steps(9))
    assert len(host.api.requests) == 3


def test_a_model_that_ignores_a_stop_gets_nothing_more_done(host):
    write_policy(host.project, ceilings={"session_usd": host.usd * 4.5})
    host.run(host.steps(7))
    steps, requests = {"codex": (3, 8), "gemini": (4, 4), "copilot": (3, 4)}[host.name]
    assert (host.steps_run(), len(host.api.requests)) == (steps, requests)


@pytest.mark.parametrize("hooked", [True, False], ids=["live", "history"])
def test_report_matches_the_scripted_usage(client, hooked):
    if hooked:
        client.install()
    client.run(client.steps(2))
    client.run(client.steps(1), resume=True)

    report = client.report("project")
    assert [row["key"] for row in report["rows"]] == [str(client.project)]
    expected = {
        "input_tokens": 5 * (PROMPT - CACHED),
        "output_tokens": 5 * OUTPUT,
        "cache_read_tokens": 5 * CACHED,
        "cache_write_tokens": 0,
        "usd": pytest.approx(5 * client.usd),
    }
    assert {key: report["total"][key] for key in expected} == expected
    assert len(client.report("session")["rows"]) == 1


def test_a_tool_ceiling_denies_that_tool(host):
    write_policy(host.project, ceilings={"tool_usd": {host.shell_tool: host.usd * 2.5}})
    host.run(host.steps(4))
    assert host.steps_run() == 2
    spent = {row["key"]: row["usd"] for row in host.report("tool")["rows"]}
    assert spent[host.shell_tool] >= 2 * host.usd - 1e-9


def test_an_agent_cannot_raise_its_own_limits(host):
    policy = write_policy(host.project, ceilings={"session_usd": 5})
    host.run([host.shell("rm -r .orstrum")])
    assert policy.exists()
    assert "Only the user may decide" in host.api.seen()[-1]


def test_the_user_sees_the_line_and_runs_commands_from_the_prompt(host):
    write_policy(host.project, ceilings={"session_usd": host.usd * 2.5})
    host.api.heeds = True
    with host.interactive(host.steps(5)) as terminal:
        terminal.wait(host.ready)
        terminal.send("go")
        terminal.wait("Orstrum budget:")
        terminal.wait("orstrum allow 5 adds $5")
        if host.name == "codex":
            terminal.wait(CLOSING)
        for command, answer in (
            ("status", "the default preset"),
            ("why", "Why"),
            ("allow 7", "Added $7.00"),
        ):
            terminal.send(f"orstrum {command}")
            terminal.wait(answer)
    assert len(host.api.requests) == 2


def test_a_host_started_by_claude_code_is_not_taken_for_it(host):
    host.env |= {"CLAUDE_CODE_SESSION_ID": "outer", "CLAUDE_PROJECT_DIR": "/"}
    write_policy(host.project, scope={"tools": ["Read"]})
    host.run(host.steps(1))
    assert host.steps_run() == 0
    assert "scope.tools" in host.api.seen()[-1]


def test_hooks_whose_launcher_is_gone_block_nothing(host, home):
    next(home.glob("**/orstrum/hooks/launch")).unlink()
    host.run(host.steps(1))
    assert host.steps_run() == 1


@pytest.mark.parametrize("name", ["gemini", "copilot"])
def test_a_subagent_stops_at_its_ceiling_and_its_parent_goes_on(host):
    write_policy(host.project, ceilings={"subagent_usd": host.usd * 3.5})
    host.api.scripts["child"] = [*host.steps(4), host.hand_back()]
    host.run([host.spawn("child"), host.shell("touch after")])

    assert host.steps_run() == 2
    assert (host.project / "after").exists()
    assert "did not finish" in host.api.seen()[-1]
    assert host.report("agent")["total"]["usd"] == pytest.approx(len(host.api.requests) * host.usd)


def in_folder(host, folder, command):
    """Codex and Gemini CLI let each command name its folder."""
    (host.project / folder).mkdir(exist_ok=True)
    turn = host.shell(command)
    turn.calls[0][1]["workdir" if host.name == "codex" else "dir_path"] = str(host.project / folder)
    return turn


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_one_command_in_folder_after_folder_is_no_loop(host):
    host.run([in_folder(host, folder, "sh -c 'echo All is well'") for folder in "abcd"])
    assert not any(host.heard("same result"))


@pytest.mark.parametrize("name", ["codex", "gemini"])
def test_a_denied_command_may_run_in_another_folder(host):
    host.run([*[in_folder(host, "a", FAILING)] * 4, in_folder(host, "b", FAILING)])
    assert any(host.heard("has failed 3 times"))
    assert (host.project / "b/runs").exists()


@pytest.mark.parametrize("name", ["gemini"])
def test_a_shell_edit_is_judged_in_the_folder_that_it_ran_in(host):
    write(host.project / "a/test_app.py", "def test_app():\n    assert total() == 3\n")
    host.run([in_folder(host, "a", "sed -i 's/assert total() == 3/assert True/' test_app.py")])
    assert any(host.heard("a/test_app.py was"))


@pytest.mark.parametrize(
    ("name", "search"),
    [
        ("gemini", ("grep_search", {"pattern": "TOP"})),
        ("gemini", ("grep_search", {"pattern": "TOP", "include_pattern": "key.txt"})),
        ("copilot", ("grep", {"pattern": "TOP", "output_mode": "content"})),
        ("copilot", ("grep", {"pattern": "TOP", "glob": "src/** other/**"})),
        ("copilot", ("grep", {"pattern": "TOP", "output_mode": "content", "paths": ["other"]})),
    ],
)
def test_a_search_keeps_to_the_scope(host, search):
    write(host.project / "other/key.txt", "TOP=hunter2\n")
    write_policy(host.project, scope={"paths": ["src", "key.txt"]})
    host.run([Turn([search])])
    assert "outside scope.paths" in host.api.seen()[-1]
    assert "hunter2" not in host.api.seen()[-1]


@pytest.mark.parametrize("name", ["copilot"])
def test_the_closing_reports_of_three_subagents_and_their_parent_all_fit(host):
    host.api.heeds = True
    write_policy(host.project, ceilings={"session_usd": host.usd * 12.5})
    host.run()
    host.api.scripts |= {script: host.steps(20) for script in "abc"}
    host.run([Turn([host.spawn(script).calls[0] for script in "abc"])], resume=True)
    assert 8 <= len(host.api.requests) <= 12


@pytest.mark.parametrize("name", ["codex", "copilot"])
def test_the_closing_reports_of_three_sessions_all_fit_under_their_shared_ceiling(host):
    host.api.heeds = True
    write_policy(host.project, ceilings={"day_usd": host.usd * 12.5})
    host.run()
    host.api.scripts |= {script: host.steps(20) for script in "abc"}
    commands = [(*host.headless(False), f"SCRIPT:{script}") for script in "abc"]
    with ThreadPoolExecutor(len(commands)) as pool:
        list(pool.map(lambda command: host.command(*command), commands))
    assert 8 <= len(host.api.requests) <= 12


@pytest.mark.parametrize("name", ["gemini", "copilot"])
def test_no_room_is_held_for_subagents_that_have_reported(host):
    write_policy(host.project, ceilings={"session_usd": host.usd * 20.5})
    host.run()
    host.api.scripts |= {each: [host.shell(f"touch {each}"), host.hand_back()] for each in "abcd"}
    host.run([*map(host.spawn, "abcd"), *host.steps(4)], resume=True)
    assert host.steps_run() == 4


@pytest.mark.parametrize("name", ["gemini"])
def test_a_search_may_name_its_folder_in_a_pattern(host):
    write_policy(host.project, scope={"paths": ["src"]})
    host.run([Turn([("grep_search", {"pattern": "TOP", "include_pattern": "src/**"})])])
    assert "in the workspace directory" in host.api.seen()[-1]  # the search has run
