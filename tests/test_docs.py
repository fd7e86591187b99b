"""The manual names every key and command, and none that does not exist."""

import re

import click
import pytest

from orstrum.cli.main import COMMANDS, cli
from orstrum.core.access import tripwire
from tests.support.cli import REPOSITORY, orstrum
from tests.support.policy import DEFAULTS

PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
PAGES.append(REPOSITORY / "skills/orstrum/SKILL.md")


each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def options(command):
    own = {name for parameter in command.params for name in parameter.opts}
    return own.union(*map(options, getattr(command, "commands", {}).values()))


def test_every_key_is_read_by_a_rule():
    source = "".join(
        file.read_text()
        for part in ("core", "engine")
        for file in (REPOSITORY / "orstrum" / part).rglob("*.py")
    )
    assert [key for key in DEFAULTS if not re.search(rf"\w\.{key.split('.')[-1]}\b", source)] == []


def test_the_readme_and_the_help_list_every_command():
    readme, help = PAGES[0].read_text(), orstrum("--help").stdout
    for name in COMMANDS:
        assert f"`orstrum {name}`" in readme
        assert re.search(rf"(?m)^  {name} .*[^.]\.$", help), f"{name} has no whole line of help"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_own_help_opens_with_its_line_in_the_list(name):
    assert cli.get_command(None, name).help.startswith(COMMANDS[name].summary)


@each_page
def test_each_key_command_and_option_that_a_page_names_exists(page):
    text = page.read_text()
    sections = "|".join({key.split(".")[0] for key in DEFAULTS})
    assert set(re.findall(rf"`((?:{sections})\.(?!py`)\w+)`", text)) <= DEFAULTS.keys()
    for name, rest in re.findall(
        r"(?m)(?:`|^(?:\$ )?)(?:/orstrum:)?orstrum ([a-z]+)([^`#\n]*)", text
    ):
        command = cli.get_command(click.Context(cli), name)
        assert command, f"orstrum {name}"
        assert set(re.findall(r"--[a-z-]+", rest)) <= options(command), f"orstrum {name}{rest}"


@each_page
def test_each_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings
            ]


def test_the_tripwire_knows_each_command_that_changes_something():
    reading = {"status", "why", "report", "replay", "audit", "doctor", "demo", "schema"}
    team = cli.get_command(click.Context(cli), "team")
    assert team.commands.keys() - {"status", "records", "slices", "log"} == tripwire._TEAM_COMMANDS
    assert COMMANDS.keys() - reading - {"team"} == tripwire._STATE_COMMANDS


def test_the_picture_loads_nothing_and_names_no_path():
    picture = (REPOSITORY / "docs/picture.svg").read_text()
    assert re.findall(r"https?://[^\"]*", picture) == ["http://www.w3.org/2000/svg"]
    assert not re.search(r"href|@import|url\((?!#)|/(tmp|home|Users)/", picture)
