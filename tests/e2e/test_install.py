"""Each way in, from a clean environment outside the checkout to the main job."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.test_line import CONSERVE, UNMEASURED
from tests.support.claude import PROGRAM, TOOLS
from tests.support.cli import REPOSITORY, write, write_policy
from tests.support.messages_api import MODEL, THIRTY_CENTS, bash, steps
from tests.support.terminal import Terminal

UV = Path(sys.executable).with_name("uv")
PYTHON = Path(sys.executable).resolve()
URL = "https://git.invalid/orstrum.git"


@pytest.fixture
def run(package_index, tmp_path_factory):
    cache = {"UV_CACHE_DIR": str(tmp_path_factory.getbasetemp() / "uv"), "UV_PYTHON": str(PYTHON)}
    package_index.update(cache)

    def run(*words, **options):
        words = [str(word) for word in words]
        env = os.environ | package_index
        done = subprocess.run(words, env=env, capture_output=True, text=True, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def source(run, tmp_path):
    """A git repository of the checkout as it stands."""
    folder = tmp_path / "source"
    ignored = shutil.ignore_patterns(".git", ".venv", "tests", ".*_cache", "__pycache__")
    shutil.copytree(REPOSITORY, folder, ignore=ignored)
    run("git", "init", "-q", folder)
    commit(run, folder)
    return folder


def commit(run, folder):
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-qm.", cwd=folder)


def does_the_main_job(client):
    client.run([bash("true", week=63, five_hour=41)])
    assert client.heard()[-2:] == [[UNMEASURED], [CONSERVE]]


@pytest.mark.parametrize("route", ["wheel", "git URL"])
def test_the_package_installs_and_runs(client, run, source, tmp_path, route):
    environment = tmp_path / "an environment é"
    run(UV, "venv", environment)
    if route == "wheel":
        run(UV, "build", source, "--out-dir", tmp_path / "dist")  # by way of the sdist
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        package = f"git+{source.as_uri()}"
    run(UV, "pip", "install", "--python", environment, package)
    shutil.rmtree(source)
    program = environment / "bin/orstrum"

    client.orstrum("install", program=program)
    for preset in ("strict", "relaxed", "default"):
        client.orstrum("start", preset, program=program)
    does_the_main_job(client)
    assert "All is well" in client.orstrum("doctor", program=program).stdout

    shutil.rmtree(environment)
    without = client.run([bash("touch still-works"), *steps(2)])
    assert (client.project / "still-works").exists()
    assert "its Python is missing" in without.shown


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_the_marketplace_installs_upgrades_and_leaves_the_status_line(
    client, run, source, home, tmp_path, package_index, installer
):
    write(home / ".gitconfig", f'[url "{source.as_uri()}"]\n\tinsteadOf = {URL}\n')
    (tmp_path / "bin").mkdir()
    program = {"uv": UV, "pip": PYTHON}[installer]
    (tmp_path / "bin" / {"uv": "uv", "pip": "python3"}[installer]).symlink_to(program)
    client.env |= package_index | {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
    if "HTTPS_PROXY" not in package_index:
        del client.env["HTTPS_PROXY"]  # the installer must reach its index
    own = {"type": "command", "command": "echo mybar"}
    write(client.config / "settings.json", {"statusLine": own})

    for words in (("marketplace", "add", URL), ("install", "orstrum@orstrum")):
        assert client.command("plugin", *words).returncode == 0
    first = client.run([], prompt="/orstrum:orstrum install --statusline")
    assert "set up its own Python environment" in first.shown
    does_the_main_job(client)
    assert not (client.config / "skills").exists()
    assert status_line(client) == "mybar\nconserve · week 63% · 5h 41%\n"

    if installer == "uv":
        manifest = source / ".claude-plugin/plugin.json"
        manifest.write_text(manifest.read_text().replace('"version": "', '"version": "1'))
        commit(run, source)
        client.command("plugin", "marketplace", "update", "orstrum")
        client.command("plugin", "update", "orstrum@orstrum")
        assert "set up its own Python environment" in client.run().shown
        assert len(list(client.config.glob("plugins/data/*/env-*"))) == 1
        assert "conserve" in status_line(client)

    client.command("plugin", "uninstall", "orstrum@orstrum")
    assert status_line(client) == "mybar\n"


def status_line(client):
    command = json.loads((client.config / "settings.json").read_text())["statusLine"]["command"]
    return subprocess.run(
        command,
        shell=True,
        input='{"session_id": "redraw"}',
        env=client.env | {"NO_COLOR": "1"},
        capture_output=True,
        text=True,
    ).stdout


def test_the_plugin_and_its_marketplace_validate(claude, source):
    for target in (source, source / ".claude-plugin/plugin.json", claude.config / "skills/orstrum"):
        done = claude.command("plugin", "validate", target)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("first", ["command", "prompt"])
def test_a_plugin_installed_in_mid_session_works_at_once(
    client, run, source, home, tmp_path, package_index, first
):
    write(home / ".gitconfig", f'[url "{source.as_uri()}"]\n\tinsteadOf = {URL}\n')
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/uv").symlink_to(UV)
    client.env |= package_index | {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
    if "HTTPS_PROXY" not in package_index:
        del client.env["HTTPS_PROXY"]  # the installer must reach its index
    assert client.command("plugin", "marketplace", "add", URL).returncode == 0
    if first == "prompt":
        write_policy(client.project, ceilings={"session_usd": 1})
    client.api.usage = THIRTY_CENTS
    client.api.scripts["main"] = steps(10)

    argv = [PROGRAM, "--permission-mode=manual", f"--allowedTools={TOOLS}", f"--model={MODEL}"]
    with Terminal(argv, client.project, client.env) as terminal:
        terminal.wait("Claude Code v")
        terminal.send("/plugin install orstrum@orstrum")
        terminal.confirm("Install for you")
        terminal.wait("Installed orstrum")
        if first == "command":
            terminal.send("/orstrum:orstrum start --session-usd 1")
            terminal.wait("Wrote the default preset")
        terminal.send("go")
        terminal.wait("Orstrum stopped this session at ceilings.session_usd")
        assert "cannot start" not in terminal.screen
    assert len(client.api.seen("main")) == 3
