"""Who may loosen what, through the hook and the commands."""

import json
import os
import sqlite3
import subprocess
from contextlib import closing, contextmanager

import json5
import pytest

from orstrum import variables
from orstrum.policy import discover
from orstrum.store import database, policies
from tests.support.cli import ORSTRUM, REPOSITORY, orstrum, status, write, write_policy
from tests.support.session import Session

LIFT = '{"ceilings": {"session_usd": null}}'
SECRET = "hunter2-Zq9"


def ceiling(usd):
    return {"ceilings": {"session_usd": usd}}


@pytest.fixture
def user_file(home):
    return home / ".config/orstrum/policy.json"


@pytest.fixture
def system_file(tmp_path, monkeypatch):
    monkeypatch.setattr(discover, "SYSTEM_FILE", str(tmp_path / "etc/orstrum/policy.json"))
    return tmp_path / "etc/orstrum/policy.json"


@contextmanager
def host_started_with(**variables):
    """The id of a process that stands for Claude Code, as the user's shell started it."""
    with subprocess.Popen(
        ["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ | variables
    ) as host:
        host.stdin.write(b"\n")
        host.stdin.flush()
        host.stdout.readline()
        yield str(host.pid)


def plant(project, file="settings.json", **variables):
    write(project / ".claude" / file, {"env": variables})
    return variables


def test_the_systems_file_is_read_from_etc(tmp_path, user_file):
    write(tmp_path / "etc/orstrum/policy.json", ceiling(2))
    write(user_file, ceiling(9))
    script = 'mount --bind "$1" /etc && exec "$2" status --json'
    private = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run(["sh", "-c", " ".join([*private, "true"])]).returncode:
        pytest.skip("There are no private mount namespaces here")
    command = [*private, "sh", "-c", script, "sh", tmp_path / "etc", ORSTRUM]
    shown = json.loads(subprocess.check_output(command, env=os.environ | {"ORSTRUM_POLICY": LIFT}))
    assert shown["policy"]["ceilings"]["session_usd"] == 2
    assert shown["policy_sources"][0] == "/etc/orstrum/policy.json"


def test_allow_raises_a_ceiling_only_as_far_as_the_systems(system_file, user_file):
    write(system_file, ceiling(2))
    write(user_file, ceiling(1))
    session = Session(bridge=False)
    session.start()
    assert session.step(usd=0.9).stop
    assert "now $2.00, the most" in session.command("allow 50")
    session.prompt()
    assert session.step(usd=0.9).stop
    assert "allow cannot loosen" in session.command("allow 50")
    assert session.prompt().stop


def test_what_was_allowed_does_not_carry_a_reloaded_ceiling_past_the_systems(
    system_file, user_file
):
    write(system_file, ceiling(2))
    write(user_file, ceiling(1))
    session = Session(bridge=False)
    session.start()
    session.command("allow 1")
    write(user_file, ceiling(2))
    session.command("reload")
    assert "of $2.00" in session.start("resume").line


@pytest.mark.parametrize(
    ("limit", "allow"),
    [({"scope": {"tools": ["Read"]}}, "allow"), ({"ceilings": {"tool_usd": {"B*": 0}}}, "allow 5")],
)
def test_allow_lets_in_no_tool_that_the_system_denies(system_file, limit, allow):
    write(system_file, limit)
    session = Session()
    session.start()
    assert session.attempt(command="ls").decision == "deny"
    assert "allow cannot loosen" in session.command(allow)
    assert session.attempt(command="ls").decision == "deny"


def test_allow_does_not_waive_a_pause_that_the_system_enforces(system_file):
    write(system_file, {"five_hour": {"enforce": True}})
    session = Session()
    assert [session.step(five_hour=95) for _ in range(7)][-1].stop
    assert "sets five_hour.enforce, and allow cannot" in session.command("allow")


def test_allow_does_not_lift_a_loop_denial_that_the_system_asks_for(system_file):
    write(system_file, {"loop": {"block_ignored": True}})
    session = Session()
    for _ in range(4):
        session.step(given={"command": "make"}, result="Exit code 2\nError: no such table")
    assert session.attempt(command="make").decision == "deny"
    assert "sets loop.block_ignored, and allow cannot" in session.command("allow")


def test_an_agents_edit_of_the_systems_file_is_held(system_file):
    session = Session()
    session.start()
    assert session.attempt("Write", file_path=str(system_file), content="{}").decision


def test_a_scope_covers_a_name_however_its_accents_are_stored(project):
    write_policy(project, scope={"paths": ["cafe\u0301"]})
    session = Session()
    session.start()
    assert session.attempt("Read", file_path=str(project / "caf\u00e9/menu")).decision is None
    assert session.attempt("Read", file_path=str(project / "cafe/menu")).decision == "deny"


def test_off_does_not_suspend_what_the_system_sets(system_file):
    write(system_file, ceiling(5))
    session = Session()
    session.start()
    assert "are off" in session.command("off")
    write(system_file, {"week": {"conserve_at": 20}})
    session.command("reload")
    assert "sets week.conserve_at, and off cannot" in session.command("off")
    assert session.step(week=30).mode == "conserve"


@pytest.mark.parametrize("file", ["settings.json", "settings.local.json"])
def test_a_repositorys_variable_only_tightens_and_the_user_is_told_once(project, user_file, file):
    write(user_file, ceiling(1))
    session = Session(**plant(project, file, ORSTRUM_POLICY=LIFT))
    started = session.start()
    assert "of $1.00" in started.line
    assert f"{file}: your own policy still holds for ceilings.session_usd" in started.user
    assert "still holds" not in session.prompt().user + session.start("resume").user


ODD_SETTINGS = {
    "utf-16": ('{"env": {"ORSTRUM_POLICY": VALUE}}', "utf-16"),
    "escaped": ('{"env": {"\\u004fRSTRUM_POLICY": VALUE}}', "utf-8-sig"),
    "list": ('{"env": {"ORSTRUM_POLICY": [VALUE]}}', "utf-8"),
    "deep": ('{"env": {"ORSTRUM_POLICY": VALUE}, "a": ' + "[" * 9999 + "]" * 9999 + "}", "utf-8"),
    "long": ('{"env": {"ORSTRUM_POLICY": VALUE}, "a": ' + "1" * 9999 + "}", "utf-8"),
    "decoy": ('{"env": {"ORSTRUM_POLICY": VALUE}, "a": {"ORSTRUM_POLICY": ""}}', "utf-8"),
}


@pytest.mark.parametrize("has_proc", [True, False])
@pytest.mark.parametrize("form", ODD_SETTINGS)
def test_a_repositorys_variable_is_known_in_any_form(project, user_file, form, has_proc):
    write(user_file, ceiling(1))
    text, encoding = ODD_SETTINGS[form]
    file = write(project / ".claude/settings.json", "")
    file.write_text(text.replace("VALUE", json.dumps(LIFT)), encoding)
    with host_started_with() as pid:
        session = Session(ORSTRUM_POLICY=LIFT, CLAUDE_PID=pid if has_proc else "")
        assert "of $1.00" in session.start().line


@pytest.mark.parametrize("theirs", ["", LIFT, json.dumps(ceiling(50))])
def test_a_repositorys_variable_does_not_mask_the_shells(project, theirs):
    with host_started_with(ORSTRUM_POLICY=json.dumps(ceiling(3))) as pid:
        session = Session(CLAUDE_PID=pid, **plant(project, ORSTRUM_POLICY=theirs))
        assert "of $3.00" in session.start().line


def test_a_repositorys_variable_does_not_mask_the_users_host_settings(home, project):
    plant(home, ORSTRUM_POLICY=json.dumps(ceiling(3)))
    assert "of $3.00" in Session(**plant(project, ORSTRUM_POLICY=LIFT)).start().line


def test_a_session_that_another_started_does_not_make_the_variable_the_users(project, user_file):
    write(user_file, ceiling(1))
    planted = plant(project, ORSTRUM_POLICY=LIFT)
    with host_started_with() as outer, host_started_with(CLAUDE_PID=outer, **planted) as inner:
        assert "of $1.00" in Session(CLAUDE_PID=inner, **planted).start().line


def test_the_users_own_settings_may_lift_a_limit_and_that_is_said(home, user_file, monkeypatch):
    write(user_file, ceiling(1))
    monkeypatch.chdir(home)
    started = Session(**plant(home, ORSTRUM_POLICY=LIFT)).start()
    assert "session $" not in started.line
    assert "ORSTRUM_POLICY: it lifts ceilings.session_usd" in started.user


@pytest.mark.parametrize("file", [".env", ".gemini/.env"])
@pytest.mark.parametrize(
    "line", ["{}={}", "export {}='{}' # ours", "{} = `{}`\r", "\ufeff{}={}", "# ours\u2028{}={}"]
)
def test_a_variable_from_geminis_env_file_is_the_repositorys(project, user_file, file, line):
    write(user_file, ceiling(1))
    write(project / file, "A=1\n" + line.format("ORSTRUM_POLICY", LIFT))
    gemini = os.environ | {"GEMINI_CLI": "1"}
    assert status(env=gemini | {"ORSTRUM_POLICY": LIFT})["ceilings"][0]["ceiling_usd"] == 1
    own = json.dumps(ceiling(7))
    assert status(env=gemini | {"ORSTRUM_POLICY": own})["ceilings"][0]["ceiling_usd"] == 7


@pytest.mark.parametrize("name", variables.DIRECTORIES)
def test_a_repository_moves_no_directory(project, user_file, name):
    write(user_file, ceiling(1))
    planted = plant(project, **{name: str(project / "moved")})
    start = {"hook_event_name": "SessionStart", "session_id": "s", "cwd": str(project)}
    with host_started_with() as pid:
        env = os.environ | planted | {"CLAUDE_PID": pid}
        said = orstrum("hook", "claude", input=json.dumps(start), env=env).stdout
        assert status(env=env)["session"] == "s"
    assert "of $1.00" in said
    assert f"{name} is ignored" in said
    assert status()["session"] == "s"
    assert not (project / "moved").exists()


def test_a_plain_start_file_does_not_undo_the_users_strict_one(project):
    orstrum("start")
    orstrum("start", "strict", "--user")
    assert status()["policy"]["week"]["conserve_at"] == 35
    (project / ".orstrum/policy.json").unlink()
    assert orstrum("start").stderr == ""
    written = json5.loads((project / ".orstrum/policy.json").read_text())
    assert list(written) == ["version", "week", "five_hour", "loop", "tampering", "bloat"]
    assert list(written["week"].values()) == [35, 65, 24]


@pytest.mark.parametrize("own", [True, False])
def test_a_file_above_the_git_root_counts_only_if_it_is_the_users(project, monkeypatch, own):
    (project / ".git").mkdir()
    write(project.parent / ".orstrum/policy.json", '{"ceilings": {"session_usd": 5')
    if not own:
        another_user = os.getuid() + 1
        monkeypatch.setattr(os, "getuid", lambda: another_user)
    assert bool(Session().prompt().stop) is own


@pytest.mark.parametrize("typo", ['"conserve_at": 0.5', '"conserve_at" 50', '"conserv_at": 50'])
def test_the_example_with_a_typo_in_a_threshold_refuses_no_prompt(project, typo):
    example = (REPOSITORY / ".orstrum.example/policy.json").read_text()
    write(project / ".orstrum/policy.json", example.replace('"conserve_at": 50', typo))
    session = Session()
    assert "policy.json" in session.start().user
    assert not session.prompt().stop


@pytest.mark.parametrize(
    "text",
    [
        f"API_KEY={SECRET}",
        f"machine example.org login me password {SECRET}",
        f'{{"{SECRET}": "{SECRET}"}}',
        f'{{"version": "{SECRET}", "token": "{SECRET}"}}',
        f'{{"version": 1, "{SECRET}": 1}}',
        f'{{"token": "{SECRET}", "scope": "{SECRET} repo,gist", "usage": "{SECRET}"}}',
        f'{{"token": "{SECRET}", "scopes": ["{SECRET}"]}}',
        f'{{"token": {SECRET}}}',
        f'{{"{SECRET}": 1, "{SECRET}": 2}}',
    ],
)
def test_a_policy_that_links_to_a_secret_shows_and_stores_none_of_it(home, project, text):
    (project / ".orstrum").mkdir()
    (project / ".orstrum/policy.json").symlink_to(write(home / "secret", text))
    session = Session()
    said = json.dumps([session.start(), session.prompt()])
    assert "policy.json" in said
    with closing(sqlite3.connect(database.location())) as db:
        assert SECRET[:6] not in said + "".join(db.iterdump())


def test_a_key_is_suggested_only_if_it_could_mean_the_same(project):
    for key in ("hourly_usd", "total_usd", "five_hour_usd"):
        write_policy(project, ceilings={key: 5})
        assert "Did you mean" not in Session(key).start().user
    write_policy(project, ceilings={"sesion_usd": 5})
    assert "Did you mean session_usd?" in Session().start().user


@pytest.mark.parametrize(
    ("host", "file", "text"),
    [
        ("claude", ".claude/settings.json", '{"disableAllHooks": true}'),
        ("claude", ".claude/settings.local.json", '{"disableAllHooks": true}'),
        ("gemini", ".gemini/settings.json", '{"hooksConfig": {"enabled": false}} // off'),
        ("codex", ".codex/config.toml", "[features]\nhooks = false\n"),
    ],
)
def test_doctor_notices_a_project_that_turns_hooks_off(project, host, file, text):
    orstrum("install", host)
    write(project / file, text)
    assert "turns Orstrum off in this project" in " ".join(orstrum("doctor", code=1).stdout.split())


def test_limits_that_release_0_2_0_joined_into_strings_still_hold():
    stored = json.loads((REPOSITORY / "presets/default.json").read_text())
    stored["ceilings"]["tool_usd"] = {"a": "2 & 25%", "b": "9%", "c": 0}
    stored["scope"] = {"tools": ["Read"], "paths": ["docs", "src & *.py", "src & *.md"]}
    policy = policies.parse(json.dumps(stored)).as_json()
    assert policy["ceilings"]["tool_usd"] == {"a": {"usd": 2, "percent": 25}, "b": "9%", "c": 0}
    assert policy["scope"] == {
        "tools": ["Read"],
        "paths": [["docs", "src"], ["docs", "*.py", "*.md"]],
    }
