import json
import os
import shlex
import shutil
import subprocess

import pytest

from tests.support.cli import orstrum, status, write

SAMPLE = '{"session_id": "s", "rate_limits": {"seven_day": {"used_percentage": 63}}}'
OWN = (
    '{\r\n\t"model": "opus",\r\n\t"statusLine":'
    ' {"type": "command", "command": "wc -c | xargs", "padding": 2}}'
)


@pytest.fixture
def file(home):
    return home / ".claude/settings.json"


def redraw(file):
    command = json.loads(file.read_text())["statusLine"]["command"]
    env = os.environ | {"NO_COLOR": "1"}
    return subprocess.check_output(command, shell=True, input=SAMPLE, text=True, env=env)


def install_twice():
    for _ in range(2):
        orstrum("install", "claude", "--statusline")


def test_a_plain_install_edits_no_settings_and_uninstall_keeps_the_history(home, file):
    file.parent.mkdir()
    orstrum("install", "claude")
    orstrum("statusline", input=SAMPLE)
    assert not file.exists()
    orstrum("uninstall")
    assert not list(file.parent.iterdir())
    assert status()["week"]["percent"] == 63


@pytest.mark.parametrize("before", [None, b"{}", OWN.encode(), b"\xef\xbb\xbf" + OWN.encode()])
def test_installing_twice_and_uninstalling_restores_the_very_bytes(file, before):
    file.parent.mkdir()
    if before:
        file.write_bytes(before)
    install_twice()
    assert redraw(file).endswith("conserve · week 63% · 5h ?\n")
    orstrum("uninstall")
    assert (file.read_bytes() if file.exists() else None) == before


def test_a_link_stays_a_link_and_its_target_keeps_its_mode(home, file):
    target = write(home / "dotfiles/claude.json", OWN)
    target.chmod(0o640)
    file.parent.mkdir()
    file.symlink_to(target)
    install_twice()
    assert "orstrum" in target.read_text()
    orstrum("uninstall")
    assert (file.is_symlink(), target.read_bytes(), target.stat().st_mode & 0o777) == (
        True,
        OWN.encode(),
        0o640,
    )


def test_the_users_status_line_gets_the_same_input_and_keeps_its_keys(file):
    write(file, OWN)
    install_twice()
    assert redraw(file) == f"{len(SAMPLE) + 1}\nconserve · week 63% · 5h ?\n"
    assert json.loads(file.read_text())["statusLine"]["padding"] == 2


def test_broken_settings_that_name_orstrum_fail_an_uninstall_after_the_plugin_has_gone(file):
    file.parent.mkdir()
    orstrum("install", "claude", "--statusline")
    write(file, file.read_text() + ",")
    done = orstrum("uninstall", code=1)
    assert "not valid JSON" in done.stderr
    assert "Removed" in done.stdout


def test_later_edits_survive_an_uninstall(file):
    write(file, OWN)
    install_twice()
    write(file, json.loads(file.read_text()) | {"model": "haiku"})
    orstrum("uninstall")
    assert json.loads(file.read_text()) == json.loads(OWN) | {"model": "haiku"}


def test_wrappers_that_wrap_each_other_end_at_the_second_entry(file):
    install_twice()
    ours = json.loads(file.read_text())["statusLine"]["command"]
    write(
        file,
        {"statusLine": {"type": "command", "command": f"echo other; sh -c {shlex.quote(ours)}"}},
    )
    install_twice()
    assert redraw(file) == "other\nconserve · week 63% · 5h ?\n"


def test_settings_that_do_not_parse_are_named_and_left_alone(file):
    write(file, '{"model": "opus",}')
    assert str(file) in orstrum("install", "claude", "--statusline", code=1).stderr
    assert file.read_text() == '{"model": "opus",}'


def test_someone_elses_skill_folder_is_never_replaced_or_removed(file):
    skill = write(file.parent / "skills/orstrum/SKILL.md", "mine")
    assert "Move it away" in orstrum("install", "claude", code=1).stderr
    orstrum("uninstall")
    assert skill.read_text() == "mine"


def test_the_variables_move_everything(home, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "XDG_STATE_HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    install_twice()
    orstrum("start", "--user")
    assert "conserve" in redraw(tmp_path / "CLAUDE_CONFIG_DIR/settings.json")
    assert not list(home.iterdir())


@pytest.mark.parametrize(("enabled", "said"), [(True, "runs instead"), (False, "neither copy")])
def test_a_marketplaces_copy_is_reported_as_shadowing(file, enabled, said):
    write(file, {"enabledPlugins": {"orstrum@orstrum": enabled}})
    assert said in orstrum("install", "claude").stdout
    assert said in " ".join(orstrum("doctor", code=1).stdout.split())


@pytest.mark.parametrize(
    ("harm", "fix"),
    [
        (lambda config: shutil.rmtree(config / "skills"), "Run orstrum install claude"),
        (
            lambda config: write(config / "skills/orstrum/hooks/runtime", "python=/gone"),
            "Run orstrum install",
        ),
        (
            lambda config: write(config / "skills/orstrum/hooks/bridge.js", "// old"),
            "Run orstrum install",
        ),
        (
            lambda config: write(config / "settings.json", {"disableAllHooks": True}),
            "Remove it from",
        ),
        (
            lambda config: write(config.parent / ".config/orstrum/policy.json", {"weak": {}}),
            "Edit the file",
        ),
    ],
)
def test_doctor_names_the_fix_for_each_fault(file, harm, fix):
    orstrum("install", "claude")
    assert "All is well" in orstrum("doctor").stdout
    harm(file.parent)
    assert f"Fix: {fix}" in orstrum("doctor", code=1).stdout


def test_a_file_made_after_an_earlier_install_is_the_users(file):
    install_twice()
    write(file, json.loads(file.read_text()) | {"model": "opus"})
    orstrum("uninstall")
    write(file, '{"statusLine": null}')
    install_twice()
    orstrum("uninstall")
    assert file.read_text() == '{"statusLine": null}'


def test_broken_settings_keep_neither_the_plugin_in_nor_other_hosts_out(home, file):
    orstrum("install", "claude")
    write(file, "{,")
    orstrum("install", "gemini", "--statusline", code=1)
    assert (home / ".gemini/settings.json").exists()
    orstrum("uninstall")
    assert not (file.parent / "skills").exists()


def test_uninstall_removes_a_linked_plugin_folder_but_not_what_it_leads_to(home, file):
    orstrum("install", "claude")
    link = file.parent / "skills/orstrum"
    link.symlink_to(link.rename(home / "dotfiles"))
    notes = write(link / "notes.md", "mine").resolve()
    orstrum("uninstall")
    assert (link.is_symlink(), notes.read_text()) == (False, "mine")
