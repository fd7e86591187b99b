"""The policy's `conserve` section, as the requests of the real client show it."""

from tests.support.cli import eventually, write, write_policy
from tests.support.messages_api import MODEL, Turn, bash, spawn, steps

SONNET = "claude-sonnet-4-6"
HAIKU = "claude-haiku-4-5"
WINDOW = "CLAUDE_CODE_AUTO_COMPACT_WINDOW"


def models(claude, script):
    return {request.body["model"] for request in claude.api.seen(script)}


def efforts(claude):
    return [request.body["output_config"]["effort"] for request in claude.api.seen()]


def compactions(run):
    return [each for each in run.messages if each.get("subtype") == "compact_boundary"]


def test_a_new_subagent_starts_on_the_cheaper_model_and_none_is_raised(claude):
    write_policy(claude.project, conserve={"subagent_model": SONNET})
    definition = f"---\nname: small\ndescription: Small\nmodel: {HAIKU}\n---\nHelp."
    write(claude.project / ".claude/agents/small.md", definition)
    tool, given = spawn("small")
    claude.api.scripts["during"] = steps(2)
    run = claude.run(
        [
            Turn([spawn("before")], week=10),
            bash("true", week=60),
            Turn([spawn("during"), (tool, given | {"subagent_type": "small"})]),
        ]
    )
    assert models(claude, "before") == models(claude, "main") == {MODEL}
    assert models(claude, "during") == {SONNET}
    assert models(claude, "small") == {HAIKU}
    assert "savings begin with conserve" in run.shown
    assert f"A subagent was started on {SONNET}" in claude.orstrum("why").stdout
    assert f"A subagent was started on {SONNET}" in claude.orstrum("report").stdout


def test_effort_is_capped_outside_normal_and_never_raised(claude):
    write_policy(claude.project, conserve={"effort": "medium"})
    turns = [bash("true", week=10), bash("echo", week=60), bash("pwd", week=5)]
    claude.run(turns, "--effort=high", model=SONNET)
    claude.run([bash("true", week=60)], "--effort=low", model=SONNET)
    assert efforts(claude) == ["high", "high", "medium", "high", "low", "low"]


def test_a_large_context_is_compacted_and_the_users_window_comes_back(claude):
    write_policy(claude.project, conserve={"compact_tokens": 120_000})
    claude.env[WINDOW] = "500000"

    def with_context(tokens, **options):
        usage = {"input_tokens": 10, "cache_read_input_tokens": tokens, "output_tokens": 10}
        return bash(f"echo {tokens}", usage=usage, **options)

    turns = [with_context(130_000, week=10), with_context(110_000, week=60), with_context(125_000)]
    run = claude.run([*turns, bash(f"echo window=${WINDOW}")])
    (compaction,) = compactions(run)
    assert 125_000 <= compaction["compact_metadata"]["pre_tokens"] < 130_000
    assert "window=500000" in claude.api.requests[-1].text


def test_off_lifts_the_savings(claude):
    write_policy(claude.project, conserve={"compact_tokens": 120_000})
    large = {"input_tokens": 130_000, "output_tokens": 10}
    with claude.interactive([bash("true", week=60), Turn(usage=large)]) as terminal:
        terminal.send("go")
        terminal.wait("All done here")
        claude.orstrum("off")
        claude.api.scripts["main"] = [bash(f"echo window=${WINDOW}.")]
        terminal.send("more")
        eventually(lambda: len(claude.api.requests) == 4)
    last = claude.api.requests[-1].text
    assert "window=." in last
    assert "All done here" in last  # nothing was compacted
