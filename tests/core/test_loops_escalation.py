"""What happens when a loop warning is ignored."""

import pytest

from orstrum.core.detectors import loops
from orstrum.hosts.claude import calls as claude
from tests.support.calls import (
    CWD,
    Agent,
    edit,
    fail,
    fix,
    forbidden,
    other,
    read,
    refused,
    rounds,
    run,
)

BUILD = fail("make", "a.c:3: error: no such type")


def ignoring(calls=(BUILD,) * 4):
    agent = Agent()
    assert list(agent.actions(calls).values()) == ["warn"]
    return agent


def ignoring_fixes():
    return ignoring([BUILD, *rounds(6, lambda n: [fix(n), BUILD])])


@pytest.mark.parametrize(
    "call",
    [
        BUILD,
        fail("false"),
        fail("exit 1"),
        fail("./deploy", "the vault is sealed"),
        run("make 2>&1 | tail", BUILD.output),
        edit("a.py", "old", "new", error="Not found"),
        other("mcp__db__query", "other", "no table", failed=True),
    ],
)
def test_a_failing_call_is_warned_of_then_denied_then_stopped(call):
    assert Agent().actions([call] * 7) == {3: "warn", 5: "deny", 6: "deny", 7: "stop"}


@pytest.mark.parametrize(
    "call",
    [
        fail("cat missing", "cat: missing: No such file or directory"),
        fail("cd src && grep -r x . | head"),
        read("missing", "File does not exist.", failed=True),
        fail("git add -A && git commit -m x", "error: the hook failed"),
        run("make", "Nothing to be done"),
    ],
)
def test_a_read_a_commit_or_a_success_is_only_warned_of(call):
    agent = Agent()
    assert agent.actions([call] * 12) == {3: "warn"}
    assert not loops.is_denying(agent.memory, agent.now)


def test_without_block_ignored_there_is_only_the_warning():
    agent = Agent(block_ignored=False)
    assert agent.actions([BUILD] * 12) == {3: "warn"}
    assert not loops.is_denying(agent.memory, agent.now)


def test_only_the_call_that_failed_is_denied():
    assert ignoring().attempt(fail("make clean", "no rule")) is None


def test_a_check_that_follows_a_new_fix_in_one_response_is_not_denied():
    assert ignoring().respond([fix(0), BUILD]) == []


@pytest.mark.parametrize("call", [run("ls"), fix(0), other("TodoWrite", "note")])
def test_a_denial_lifts_when_another_call_succeeds(call):
    assert ignoring().actions([BUILD, call, BUILD]) == {1: "deny"}


@pytest.mark.parametrize(("seconds", "actions"), [(29, {1: "deny"}), (30, {}), (-3600, {})])
def test_a_denial_lifts_after_30_seconds(seconds, actions):
    assert ignoring().actions([BUILD], seconds) == actions


def test_a_look_does_not_wipe_the_slate_but_a_change_does():
    assert ignoring().actions([run("ls"), BUILD, BUILD]) == {3: "deny"}
    assert ignoring().actions([fix(0), BUILD, BUILD]) == {}


def test_the_user_can_lift_a_denial():
    agent = ignoring()
    assert loops.lift(agent.memory)
    assert not loops.lift(agent.memory)
    assert agent.actions([BUILD] * 3) == {3: "warn"}


def test_only_denials_in_a_row_end_the_turn():
    calls = [BUILD, BUILD, fail("cc a.c"), BUILD, BUILD, BUILD]
    assert ignoring().actions(calls) == {1: "deny", 2: "deny", 4: "deny", 5: "deny", 6: "stop"}


def test_two_failing_calls_in_turn_are_one_loop():
    actions = Agent().actions([BUILD, fail("false")] * 6)
    assert actions == {5: "warn", 9: "deny", 10: "deny", 11: "stop", 12: "stop"}


def test_after_another_round_of_futile_fixes_one_that_is_made_again_is_denied():
    findings = ignoring_fixes().findings([fix(5), fix(0), fix(3)])
    assert [finding.action for finding in findings.values()] == ["deny", "deny", "stop"]
    assert "This edit repeats one of them" in findings[1].text


def test_a_new_fix_is_never_denied():
    calls = [BUILD, *rounds(30, lambda n: [fix(n), BUILD])]
    assert list(Agent().actions(calls).values()) == ["warn"]


def test_a_copy_may_bring_something_new_each_time():
    copy = run("cp /tmp/draft.c a.c")
    calls = [BUILD, *rounds(9, lambda n: [run(f"./generate {n}"), copy, BUILD])]
    assert list(Agent().actions(calls).values()) == ["warn"]


@pytest.mark.parametrize(
    "call",
    [
        fix(7),
        run("sed -i s/a/b/ src/cart.py"),
        fix(0, "/app/src/other.py"),
        edit("/app/src/cart.py", "x", "print(x)\nx"),
        run("git checkout src/cart.py"),
        run("sed -i s/a/b/ src/cart.py && git commit -am x"),
        run("cat src/cart.py"),
        read("/app/src/cart.py"),
        BUILD,
    ],
)
def test_every_way_out_of_futile_fixes_stays_open(call):
    assert ignoring_fixes().attempt(call) is None


def test_work_that_goes_from_file_to_file_beside_an_old_failure_is_never_denied():
    calls = rounds(20, lambda n: [fix(0, f"{n}.c"), fix(1, f"{max(0, n - 1)}.c"), BUILD])
    assert list(Agent().actions(calls).values()) == ["warn"]


def test_of_edits_that_keep_missing_only_a_repeat_is_denied_and_only_until_the_file_is_read():
    misses = [edit("a.py", f"{n}", "new", error=f"No {n}") for n in range(7)]
    calls = [*misses, misses[2], read("a.py"), misses[2]]
    assert Agent().actions(calls) == {3: "warn", 8: "deny"}


def test_the_denials_of_one_response_count_as_one():
    agent, fixes = ignoring_fixes(), [fix(n) for n in range(4)]
    assert agent.respond(fixes) == agent.respond(fixes) == ["deny"] * 4
    assert agent.respond(fixes[:1]) == ["stop"]


def test_a_host_that_reports_no_denied_call_still_stops_an_agent_that_insists():
    agent = ignoring()
    said = [agent.check(BUILD) for _ in range(3)]
    assert [finding.action for finding in said] == ["deny", "deny", "stop"]


def test_the_response_that_earns_a_warning_has_not_ignored_it():
    agent = Agent()
    assert [agent.respond([BUILD] * 9) for _ in range(3)] == [[], [], ["warn"]]
    assert not loops.is_denying(agent.memory, agent.now)


def test_responses_are_told_apart_where_the_clock_stands_still():
    assert Agent().actions([BUILD] * 5, seconds=0) == {3: "warn", 5: "deny"}
    assert Agent().actions([run("ls")] * 3, seconds=0) == {3: "warn"}


def test_a_call_that_the_user_refused_is_no_evidence():
    agent = Agent()
    assert agent.actions([refused(BUILD)] * 9) == {}
    assert agent.memory == loops.LoopMemory()


def test_forbidden_calls_are_warned_of_once_and_lead_to_no_denial():
    assert Agent().actions([forbidden(BUILD)] * 12) == {4: "warn"}


def test_a_replayed_loop_that_ran_on_is_stopped_once():
    agent = Agent()
    said = []
    for _ in range(20):
        agent.now += 10
        said += [agent.check(BUILD)]
        said += loops.observe(agent.memory, [BUILD], CWD, agent.rules, agent.now)
    assert [finding.action for finding in said if finding] == ["warn", "deny", "deny", "stop"]


def test_retries_count_the_failures_of_one_call_since_its_last_success():
    agent, counts = Agent(), []
    for call in [BUILD, fix(0), BUILD, fail("false"), BUILD, run("make"), BUILD]:
        counts.append(loops.retries(agent.memory, call))
        agent.attempt(call)
    assert counts == [0, 0, 1, 0, 2, 3, 0]


def test_retries_are_kept_for_a_whole_response():
    agent, calls = Agent(), [fail(f"fetch {n}") for n in range(50)]
    agent.findings(calls)
    assert {loops.retries(agent.memory, call) for call in calls} == {1}


def test_one_mistake_that_is_mended_on_line_after_line_is_never_denied():
    """Each error is so near the last that a fix may only have shifted it."""
    calls = rounds(10, lambda n: [fail("make", f"a.c:{n + 3}: error: no such type"), fix(n)])
    assert list(Agent().actions(calls).values()) == ["warn"]


@pytest.mark.parametrize(
    ("answer", "actions"),
    [
        ("This command requires approval", {4: "warn"}),
        ("Permission to use Bash with command make has been denied.", {4: "warn"}),
        ("PreToolUse:Bash hook error: use the build script", {4: "warn"}),
        ("PreToolUse:Bash hook error: Orstrum: Bash is out of scope", {}),
        ("The user doesn't want to proceed with this tool use.", {}),
    ],
)
def test_claude_codes_refusals_count_only_where_no_person_made_them(answer, actions):
    call = claude.finish(claude.call("id", "Bash", {"command": "make"}), answer, is_error=True)
    assert Agent().actions([call] * 6) == actions


@pytest.mark.parametrize(
    "move",
    ["git bisect bad", "git switch --detach HEAD~1", "git checkout HEAD^", "git rebase --skip"],
)
def test_one_check_on_commit_after_commit_is_no_loop(move):
    steps = [fail(f"{move} && make", f"Now at commit {n}\n{BUILD.output}") for n in range(9)]
    assert Agent().actions(steps) == {}


def test_a_move_that_leads_nowhere_new_is_still_a_loop():
    assert "deny" in Agent().actions([fail("git switch main && make", BUILD.output)] * 5).values()


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("docker compose -f compose.test.yml exec -T db pg_isready", "no response"),
        ("kubectl --context prod -n web --request-timeout 5s rollout status web", "error: timeout"),
        ("docker exec db psql -c 'select 1'", "FATAL:  the database system is starting up"),
        ("npx wait-on http://localhost:3000", "Error: Timed out waiting for: http://localhost"),
        ("aws ecs wait services-stable", "Waiter ServicesStable failed: Max attempts exceeded"),
        ("curl -fsS localhost/health", "curl: (22) The requested URL returned error: 504"),
    ],
)
def test_waiting_for_a_service_hears_nothing(command, answer):
    assert Agent().actions([fail(command, answer)] * 7) == {}


@pytest.mark.parametrize(
    ("command", "answer"),
    [
        ("git fetch -q && gh pr checks 12", "build\tpending"),
        ("curl -s localhost/health | jq -e .ready", "false"),
        ("redis-cli -e ping", "LOADING Redis is loading the dataset in memory"),
    ],
)
def test_an_answer_that_can_change_by_itself_is_never_denied(command, answer):
    assert Agent().actions([fail(command, answer)] * 7) == {3: "warn"}


def test_a_check_runs_after_a_possible_remedy_in_its_own_response():
    assert ignoring().respond([run("pip install pyyaml"), run("make")]) == []
    assert ignoring().respond([read("a.c"), BUILD]) == ["deny"]
    agent = ignoring()
    agent.respond([fail("pip install pyyaml", "ERROR: no such package")])
    assert agent.respond([BUILD]) == ["deny"]


def test_one_error_in_folder_after_folder_is_no_loop():
    calls = [fail(f"cd /repo/p{n} && npm test", "sh: 1: vitest: not found") for n in range(7)]
    assert Agent().actions(calls) == {}


def test_the_same_edit_in_each_commit_of_a_rebase_is_no_loop():
    def resolve(number):
        conflict = fail("git rebase --continue", f"error: could not apply change {number}")
        return [run("sed -i '/^=======/d' notes.txt"), conflict]

    assert Agent().actions(rounds(5, resolve)) == {}


@pytest.mark.parametrize("remedy", ["pip install pyyaml && mypy .", "ruff check --fix ."])
def test_a_remedy_lifts_the_denial_although_its_own_check_fails(remedy):
    agent = ignoring()
    agent.respond([fail(remedy, "a.py:1: error: line too long")])
    assert "deny" not in agent.respond([BUILD])


def test_a_line_of_two_programs_that_fails_alike_is_denied_like_one():
    line = fail("npm run build && npm test", BUILD.output)
    assert Agent().actions([line] * 7) == {3: "warn", 5: "deny", 6: "deny", 7: "stop"}


def test_one_edit_to_each_packages_file_of_the_same_name_is_batch_work():
    def in_package(number):
        path = f"/repo/packages/{number}/src/index.ts"
        return [read(path, "import {log} from 'old'\nlog()"), edit(path, "'old'", "'new'")]

    assert Agent().actions(rounds(14, in_package)) == {}


def test_two_lines_of_two_programs_that_fail_in_turn_are_denied():
    lines = [fail(f"npm run build && npm run {last}", BUILD.output) for last in ("test", "lint")]
    assert "deny" in Agent().actions(lines * 6).values()


@pytest.mark.parametrize(
    "line",
    [
        "make > build.log 2>&1; tail -20 build.log",
        "git checkout HEAD~1 -- a.c && make",
        "git checkout HEAD~1 a.c && make",
        "make && git bisect good",
    ],
)
def test_a_line_that_only_looks_like_polling_or_bisecting_is_denied(line):
    assert Agent().actions([fail(line, BUILD.output)] * 5) == {3: "warn", 5: "deny"}


def test_a_line_that_reads_another_programs_log_is_never_denied():
    line = fail("./deploy.sh > mine.log; grep ready server.log", "error: not ready")
    assert "deny" not in Agent().actions([line] * 7).values()


def test_a_bisection_that_gives_its_verdict_after_its_check_is_no_loop():
    line = "make 2>&1 | tail -3; git bisect bad | head -1"
    steps = [run(line, f"{BUILD.output}\nBisecting: {left} revisions left") for left in range(9)]
    assert Agent().actions(steps) == {}


@pytest.mark.parametrize(
    "answer",
    [
        "Exit code 143\nCommand timed out after 2m 0s",
        "Command was automatically cancelled because it exceeded the timeout of 5.0 minutes.",
    ],
)
def test_a_build_that_runs_out_of_time_is_never_denied(answer):
    assert Agent().actions([fail("cargo build --release", answer)] * 7) == {3: "warn"}


def test_failed_edits_to_each_packages_index_file_are_no_loop():
    def miss(package):
        return edit(f"/repo/packages/{package}/src/index.ts", "a", "b", "File has not been read")

    assert Agent().actions([*map(miss, "abcdef"), miss("a")]) == {}
