import json
import re

import json5
import pytest

from tests.support.cli import orstrum, status, write
from tests.support.session import Session


@pytest.fixture
def file(project):
    return project / ".orstrum/policy.json"


def test_it_writes_the_preset_at_the_projects_root_and_shows_it(project, file, monkeypatch):
    (project / ".git").mkdir()
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    shown = orstrum("start", "strict").stdout
    assert file.read_text() in shown
    assert json5.loads(file.read_text()) == {
        "version": 1,
        "week": {"conserve_at": 35, "wrap_up_at": 65, "wrap_up_min_hours_to_reset": 24},
        "five_hour": {"pause_at": 80},
        "loop": {"failing_edits": 2, "repeated_errors": 3, "block_ignored": True},
        "tampering": {"enabled": True},
        "bloat": {"context_tokens": 200000, "tool_output_kb": 512},
    }


def test_a_new_preset_keeps_the_ceiling_and_a_new_ceiling_keeps_the_preset():
    orstrum("start", "--session-usd", "$2.50")
    orstrum("start", "relaxed")
    assert status()["policy"]["ceilings"]["session_usd"] == 2.5
    orstrum("start", "--session-usd", "7")
    assert status()["policy"]["week"]["conserve_at"] == 70


@pytest.mark.parametrize("edited", ['{"week": {"conserve_at": 44}}', "{ // broken"])
def test_an_edited_file_is_replaced_only_by_force_and_no_backup_is_lost(file, edited):
    for backups in (1, 2):
        write(file, edited)
        assert "--force" in orstrum("start", code=1).stderr
        assert file.read_text() == edited
        orstrum("start", "--force")
        assert [each.read_text() for each in file.parent.glob("*.bak*")] == [edited] * backups


def test_user_writes_the_users_own_file(home, file):
    orstrum("start", "strict", "--user")
    assert status()["policy_sources"] == [str(home / ".config/orstrum/policy.json")]
    assert not file.exists()


@pytest.mark.parametrize("amount", ["0", "-1", "nan", "1,5", "1e99", ".", "0.00001"])
def test_a_ceiling_that_is_no_amount_is_refused(file, amount):
    assert "such as 5 or 2.50" in orstrum("start", f"--session-usd={amount}", code=2).stderr
    assert not file.exists()


def test_a_ceiling_alone_leaves_the_users_own_thresholds_in_force():
    orstrum("start", "strict", "--user")
    for amount in (5, 6):
        assert "figures that apply already" in orstrum("start", "--session-usd", amount).stdout
    policy = status()["policy"]
    assert (policy["week"]["conserve_at"], policy["ceilings"]["session_usd"]) == (35, 6)


def test_a_policy_in_the_home_folder_is_not_this_projects(home):
    (home / "code").mkdir()
    orstrum("start", "relaxed", cwd=home)
    orstrum("start", "strict", cwd=home / "code")
    assert status(cwd=home)["policy"]["week"]["conserve_at"] == 70


@pytest.mark.parametrize("linked", [".orstrum", ".orstrum/policy.json"])
def test_a_repositorys_link_does_not_choose_what_is_overwritten(home, project, linked):
    private = write(home / "notes/policy.json", "private")
    (project / linked).parent.mkdir(exist_ok=True)
    (project / linked).symlink_to(private if linked.endswith(".json") else private.parent)
    assert "is a link to ~/notes/policy.json" in orstrum("start", "--force", code=1).stderr
    assert [each.read_text() for each in private.parent.iterdir()] == ["private"]


def test_the_user_hears_that_this_projects_file_lies_over_theirs():
    orstrum("start")
    assert "still lies over it" in orstrum("start", "strict", "--user").stdout


@pytest.mark.parametrize("options", [(), ("--session-usd", 5)])
def test_the_settings_in_its_comments_work_once_they_are_uncommented(file, options):
    orstrum("start", *options)
    assert status()["policy"]["ceilings"]["day_usd"] is None
    file.write_text(re.sub(r'(?m)^( *)// ( *["}])', r"\1\2", file.read_text()))

    shown = status()
    assert shown["errors"] == []
    assert {each["key"].removeprefix("ceilings.") for each in shown["ceilings"]} >= {
        "session_usd", "subagent_usd", "day_usd", "week_usd", "month_usd", "project.day_usd"
    }  # fmt: skip
    assert shown["policy"]["five_hour"]["enforce"]
    assert shown["policy"]["five_hour"]["resume"]


def test_a_comment_of_the_users_own_is_an_edit(file):
    orstrum("start")
    file.write_text(f"// ask before changing this\n{file.read_text()}")
    assert "has been edited" in orstrum("start", "strict", code=1).stderr


def test_the_plain_json_of_an_earlier_release_is_no_edit(file):
    orstrum("start", "strict", "--session-usd", 3)
    file.write_text(json.dumps(json5.loads(file.read_text())))
    orstrum("start")
    policy = status()["policy"]
    assert (policy["week"]["conserve_at"], policy["ceilings"]["session_usd"]) == (35, 3)


def test_as_a_sessions_first_event_it_is_no_error_and_applies():
    session = Session()
    assert session.command("start --session-usd 1").endswith("It applies from your next prompt.")
    assert "session $0.00 of $1.00" in session.prompt().line
