"""What the request gate is told of the policy's `conserve` section, and the cache's notice."""

import pytest

from tests.support import entry
from tests.support.cli import status, write, write_policy
from tests.support.session import Session


def at_week(percent, project, **conserve):
    write_policy(project, conserve=conserve)
    session = Session()
    session.start()
    session.ask()
    session.sample(week=percent)
    session.answer()
    return session


@pytest.mark.parametrize(
    ("own", "wanted", "moved"),
    [
        ("claude-opus-5-6", "haiku", True),
        ("claude-opus-5-6[1m]", "claude-sonnet-5-6", True),
        ("claude-opus-9", "sonnet", True),
        ("claude-haiku-4-5", "sonnet", False),
        ("claude-sonnet-4-6", "sonnet", False),  # the alias may stand for a dearer Sonnet
        ("claude-opus-5-6", "hiaku", False),
        ("our-gateways-model", "haiku", False),
    ],
)
def test_a_subagent_is_moved_only_to_a_model_known_to_be_cheaper(project, own, wanted, moved):
    session = at_week(60, project, subagent_model=wanted)
    session.model = own
    assert session.ask("new").get("model") == (wanted if moved else None)
    assert "model" not in session.ask()


def test_a_subagent_keeps_the_model_that_it_started_on_while_its_context_fits(project):
    session = at_week(10, project, subagent_model="haiku")
    session.ask("early")
    session.sample(week=60)
    session.answer("early")
    assert "model" not in session.ask("early")
    assert session.ask("late")["model"] == "haiku"

    session.command("off")
    assert "model" not in session.ask("later")
    assert session.ask("late")["model"] == "haiku"
    session.answer("late", input_tokens=180_000)
    assert "model" not in session.ask("late")


def with_sonnet_at(percent, session):
    sonnet = {"kind": "seven_day_sonnet", "percentUsed": percent}
    session.ask()
    session.sample()
    session.figures["rateLimits"].append(sonnet | {"resetsAt": session.resets["seven_day"]})
    session.answer()
    return session


def test_a_moved_subagent_follows_its_host_to_a_cheaper_model(project):
    session = at_week(60, project, subagent_model="sonnet")
    assert session.ask("scout")["model"] == "sonnet"
    session.answer("scout")
    session.model = "claude-haiku-4-5"
    assert "model" not in session.ask("scout")


@pytest.mark.parametrize(("percent", "model"), [(99, "sonnet"), (100, None)])
def test_no_subagent_is_moved_to_a_model_whose_limit_is_full(project, percent, model):
    session = with_sonnet_at(percent, at_week(60, project, subagent_model="sonnet"))
    assert session.ask("scout").get("model") == model


def test_savings_that_only_a_subagent_needs_begin_once_and_spare_the_main_agent(project):
    session = with_sonnet_at(60, at_week(10, project, effort="low"))
    main_model = session.model
    told = ""
    for _ in range(3):
        session.model = "claude-sonnet-5-6"
        assert session.ask("scout", effort="high")["effort"] == "low"
        session.answer("scout")
        session.model = main_model
        assert "effort" not in session.ask(effort="high")
        session.answer()
        told += session.step().user
    assert told.count("savings begin") == 1
    assert "lifted" not in session.command("why --last 30")
    session.send("SubagentStop", agent_id="scout")
    session.ask()
    assert "lifted" in session.command("why")


def test_a_main_agent_in_normal_is_not_compacted_for_its_subagents_sake(project):
    session = with_sonnet_at(60, at_week(10, project, compact_tokens=100_000))
    main_model = session.model
    session.model = "claude-sonnet-5-6"
    session.ask("scout")
    assert session.answer("scout", input_tokens=120_000).get("compactWindow")
    session.model = main_model
    assert not session.ask().get("compactWindow")


def test_the_savings_stay_while_a_subagent_nears_its_own_ceiling(project):
    write_policy(project, conserve={"effort": "low"}, ceilings={"subagent_usd": 2})
    session = Session()
    session.start()
    session.ask("scout")
    session.sample(week=55)
    for _ in range(18):
        session.answer("scout", usd=0.1)
        assert session.ask("scout", effort="high")["effort"] == "low"


def test_a_reload_begins_the_savings_anew(project):
    session = at_week(60, project, compact_tokens=100_000)
    session.ask()
    assert session.answer(input_tokens=120_000).get("compactWindow")
    session.prompt()
    write_policy(project, conserve={"compact_tokens": 800_000, "effort": "low"})
    session.command("reload")
    assert "effort is at most low" in session.prompt().user
    assert not session.ask().get("compactWindow")


def test_a_fork_stays_with_its_cache(project):
    session = at_week(60, project, subagent_model="haiku")
    session.step()
    session.send("SubagentStart", agent_id="fork", agent_type="fork")
    assert "model" not in session.ask("fork")


@pytest.mark.parametrize(
    ("asked", "told"),
    [("max", "high"), ("xhigh", "high"), ("high", None), ("low", None), (None, None), (9, None)],
)
def test_effort_is_only_ever_lowered(project, asked, told):
    assert at_week(60, project, effort="High").ask(effort=asked).get("effort") == told


def test_a_repository_cannot_raise_the_users_cap(project, home):
    write(home / ".config/orstrum/policy.json", {"conserve": {"effort": "medium"}})
    assert at_week(60, project, effort="high").ask(effort="max")["effort"] == "medium"


def test_the_window_is_set_only_while_a_context_is_too_large(project):
    session = at_week(85, project, compact_tokens=150_000)
    assert session.answer(input_tokens=140_000) == {}
    assert session.answer(input_tokens=160_000) == {"compactWindow": 183_000}
    session.start("compact")
    assert session.ask() == {}


def test_the_user_is_told_once_and_off_lifts_them(project):
    session = at_week(60, project, effort="low")
    assert "savings begin with conserve: effort is at most low" in session.prompt().user
    assert "savings" not in session.prompt().user
    session.command("off")
    assert session.ask(effort="high") == {}


def test_savings_that_off_has_lifted_are_not_announced_afterwards(project):
    session = at_week(60, project, effort="low")
    session.command("off")
    assert "savings" not in session.prompt().user


def test_status_names_what_a_session_without_a_gate_cannot_do(project):
    write_policy(project, conserve={"effort": "low"})
    Session(bridge=False).start()
    assert "conserve.effort cannot be applied" in " ".join(status()["notes"])


@pytest.mark.parametrize(
    ("seconds_left", "tokens", "ttl", "shown"),
    [
        (-1, 50_000, "5m", " · cache expired, next prompt $0.25"),
        (-1, 50_000, "1h", " · cache expired, next prompt $0.40"),
        (-1, 49_000, "5m", ""),
        (60, 500_000, "5m", ""),
        (-1, None, "5m", ""),
    ],
)
def test_the_status_line_prices_an_expired_cache(
    clock, monkeypatch, seconds_left, tokens, ttl, shown
):
    monkeypatch.setenv("NO_COLOR", "1")
    session = Session(ANTHROPIC_API_KEY="made-up")
    session.start()
    cache = {"ttl": ttl, "expires_at": clock.now + seconds_left, "recache_tokens_if_cold": tokens}
    payload = {"session_id": session.id, "model": {"id": session.model}, "prompt_cache": cache}
    assert entry.status_line(payload) == f"normal{shown}"
