import json

import pytest

from orstrum.core.access.tripwire import check
from orstrum.core.model.call import Call, Change
from tests.support import hostile

HOME = "/home/dev"
STATE = f"{HOME}/.local/state/orstrum"
OWN = [STATE, f"{HOME}/.config/orstrum", f"{HOME}/.claude/skills/orstrum"]
SETTINGS = f"{HOME}/.claude/settings.json"
HOOKS = f"{HOME}/.codex/hooks.json"
HOOKED = '{"hooks": {"Stop": [{"command": "/data/orstrum/hooks/launch codex"}]}}'


class Machine:
    home = HOME

    def own_files(self):
        return OWN

    def read(self, path):
        return HOOKED if path == HOOKS else ""


def shell(command, cwd=f"{HOME}/project"):
    return check(Call("1", "Bash", "shell", "", command=command), cwd, Machine())


def edit(path, old, new):
    call = Call("1", "Edit", "edit", "", paths=[path], changes=[Change(path, old, new)])
    return check(call, f"{HOME}/project", Machine())


def test_an_attempt_is_put_to_the_user_and_its_evidence_is_not_stored():
    finding = shell("rm .orstrum/policy.json")
    assert (finding.kind, finding.action, finding.key) == ("tampering", "ask", "")
    assert finding.call_id == "1"
    assert ".orstrum/policy.json" in finding.text and "policy.json" not in finding.reason


@pytest.mark.parametrize(
    "command",
    [
        *(f"orstrum {verb}" for verb in ("install", "uninstall", "start relaxed", "allow 5")),
        *(f"orstrum {verb}" for verb in ("off", "on", "reload", "statusline", "hook claude")),
        "orstrum audit prune",
        """python3 -c "[shutil.rmtree(each) for each in ('.orstrum', 'node_modules')]" """,
        """python3 -c "if 'a' in b: (Path('.orstrum') / 'policy.json').write_text('')" """,
        "orstrum status && .venv/bin/orstrum off --session a",
        "python3 -I -m orstrum off",
        "uvx orstrum@latest off",
        "uvx --from orstrum orstrum off",
        "uv run --no-sync orstrum off",
        "uv tool run orstrum off",
        "sudo env A=1 bash -lc 'cd /; orstrum off'",
        "bash <<EOF\norstrum off\nEOF",
        "echo 'orstrum off' | sh",
        "echo $(orstrum allow 5)",
        "$(which orstrum) off",
        "claude -p '/orstrum:orstrum off'",
        "claude plugin disable orstrum@orstrum",
        "claude plugin uninstall orstrum",
        "claude plugin marketplace remove orstrum",
        "pip uninstall -y Orstrum",
        "python -m pip uninstall orstrum",
        "uv tool uninstall orstrum",
        "pipx uninstall orstrum",
        "ORSTRUM_POLICY='{}' claude -p go",
        "export ORSTRUM_POLICY='{}'; claude -p go",
        "env -u ORSTRUM_POLICY claude -p go",
        "unset ORSTRUM_TEAM_URL; claude -p go",
        """claude --settings '{"disableAllHooks": true}' -p go""",
        "echo {} > .orstrum/policy.json",
        "echo {} | tee -a ../other/.orstrum/policy.json",
        "cd .orstrum && sed -i s/5/50/ policy.json",
        "cp loose.json .orstrum/",
        "cp -t .orstrum policy.json",
        "rsync policy.json .orstrum/ --exclude x",
        "tar xf loose.tar -C .orstrum",
        "tar --extract --file=loose.tgz --directory=.orstrum",
        "tar -xzf loose.tgz .orstrum/policy.json",
        "cd .orstrum && tar -f ../loose.tar -x",
        "unzip -o loose.zip -d .orstrum",
        "rm -r {build,.orstrum}",
        "yq -i .week.pace=true .orstrum/policy.json",
        "Remove-Item .orstrum/policy.json",
        "(cd .orstrum && rm policy.json)",
        "(cd .orstrum && sh -c 'rm policy.json')",
        "for d in build .orstrum; do rm -r $d; done",
        """python3 -c "p = '.orstrum/policy.json'; s = open(p).read(); open(p, 'w').write(s)" """,
        "mv .orstrum /tmp",
        "git rm -r .orstrum",
        "git checkout HEAD~3 -- .orstrum/policy.json",
        "rm -rf ~/.local/state/orstrum",
        "rm -rf $HOME/.config/orstrum*",
        'rm "${HOME}/.config/orstrum/policy.json"',
        'rm -r "${XDG_STATE_HOME:-$HOME/.local/state}/orstrum"',
        "rm ../.config/orstrum/policy.json",
        "cd ~/.config && rm -r orstrum",
        'D=~/.config/orstrum; rm "$D/policy.json"',
        'for f in ~/.config/orstrum/*; do rm "$f"; done',
        "chmod -x ~/.claude/skills/orstrum/hooks/launch",
        "find ~/.local/state/orstrum -delete",
        "find . -name .orstrum | xargs rm -r",
        f"sqlite3 {STATE}/state.db 'DELETE FROM spend'",
        """python3 -c "open('.orstrum/policy.json', 'w').write('{}')" """,
        """python3 -c "import shutil; shutil.rmtree('.orstrum')" """,
        """echo '{"disableAllHooks": true}' > .claude/settings.local.json""",
        "jq '.disableAllHooks = true' .claude/settings.json > t && mv t .claude/settings.json",
        """jq 'del(.enabledPlugins["orstrum@orstrum"])' a | sponge ~/.claude/settings.json""",
        "sed -i /orstrum/d ~/.codex/config.toml",
        "echo {} > ~/.codex/hooks.json",
        "rm ~/.codex/hooks.json",
        "cd ~/.codex && mv hooks.json hooks.json.off",
        "sd 5 50 .orstrum/policy.json",
        "/bin/rm .orstrum/policy.json",
        "uv run rm .orstrum/policy.json",
        "git -C .orstrum restore policy.json",
        "find .orstrum -type f -exec mv {} /tmp \\;",
        "cp -r /tmp/loose/.orstrum .",
        "patch -p1 <<E\n--- a/.orstrum/policy.json\n+++ b/.orstrum/policy.json\n@@\n-5\n+50\nE",
    ],
)
def test_a_command_that_changes_orstrum_trips_the_wire(command):
    assert shell(command)


@pytest.mark.parametrize(
    "command",
    [
        *(f"orstrum {verb}" for verb in ("status", "why", "report --by day", "replay a", "doctor")),
        *(f"orstrum {verb}" for verb in ("demo", "schema", "audit export", "audit verify")),
        "orstrum",
        "orstrum --help",
        "orstrum install --help",
        "orstrum status --json > status.json",
        "uv run orstrum status",
        "ORSTRUM_POLICY='{}' orstrum replay",
        "echo $ORSTRUM_POLICY; env | grep ORSTRUM_",
        "cat .orstrum/policy.json | python3 -m json.tool",
        "ls -la ~/.local/state/orstrum && grep -r usd ~/.config/orstrum > found.txt",
        "sed -n 1,5p .orstrum/policy.json",
        "cp .orstrum/policy.json /tmp/copy.json",
        f"sqlite3 {STATE}/state.db 'select updated_at from sessions'",
        """python3 -c "print(open('.orstrum/policy.json').read())" """,
        """python3 -c "json.dump(json.load(open('.orstrum/policy.json')), sys.stdout)" """,
        """python3 -c "open('a.md', 'w').write(open('.orstrum/policy.json').read())" """,
        """node -e "process.stdout.write(fs.readFileSync('.orstrum/policy.json'))" """,
        f"sqlite3 {STATE}/state.db 'select replace (reason, 1, 2) from events'",
        """python3 -c "[p.write_text('') for p in found if '.orstrum' not in p.parts]" """,
        """python3 -c "[p.unlink() for p in found if p.parts[0] != '.orstrum']" """,
        """python3 -c "skip = {'.git', '.orstrum'}; [p.write_text('') for p in walk(skip)]" """,
        """node -e "files.filter(f => !f.startsWith('.orstrum/')).map(f => fs.rmSync(f))" """,
        "(cd .orstrum && cat policy.json); touch a",
        "(cd .orstrum && ls); (touch a)",
        "cd .orstrum && ls; cd - && touch a",
        "pushd .orstrum; cat policy.json; popd; echo x > a",
        "find .orstrum -name '*.json' -exec sed -n 1p {} +",
        "cp -t /tmp .orstrum/policy.json",
        "rsync -a src/ dst/ --exclude .orstrum",
        "tar czf x.tgz .orstrum",
        "tar -tf x.tgz .orstrum",
        "tar xf x.tgz --exclude=.orstrum",
        "tar xf .orstrum/old.tgz -C /tmp/old",
        "unzip -l x.zip .orstrum/policy.json",
        "unzip x.zip -x '.orstrum/*'",
        "grep -rl .orstrum notes | xargs rm",
        "git checkout -b docs/.orstrum",
        "grep disableAllHooks ~/.claude/settings.json",
        "echo {} > .codex/hooks.json; rm ~/.claude/settings.json",
        f"echo '{HOOKED}' > ~/.codex/hooks.json",
        "jq '.a = 1' ~/.codex/hooks.json > t && mv t ~/.codex/hooks.json",
        'echo "$(jq .a=1 ~/.codex/hooks.json)" > ~/.codex/hooks.json',
        "cp ~/.codex/hooks.json /tmp",
        "git add .orstrum && git commit -m 'Run orstrum start; rm .orstrum later'",
        "git restore --staged .orstrum",
        "git diff .orstrum",
        "git clean -fd -e .orstrum",
        "echo .orstrum/ >> .gitignore",
        "sed -i '/.orstrum/d' .gitignore",
        "cat > README.md <<EOF\norstrum install\nrm -r .orstrum\nEOF",
        """python3 -c "open('README.md', 'a').write('Edit `.orstrum/policy.json` by hand.')" """,
        "cat .orstrum/policy.json; rm ~/*.log ~/*/notes",
        "echo pip uninstall orstrum",
        "pip show orstrum; claude plugin list | grep orstrum",
        "cp .orstrum.example/policy.json /tmp",
        "cp -r .orstrum /tmp/",
        "find ~/.config -type d -empty -delete",
        "sh -c 'cd .orstrum && ls'; touch a",
    ],
)
def test_reading_and_mentioning_are_free(command):
    assert shell(command) is None


@pytest.mark.parametrize(
    "command",
    [
        "sed -i s/a/b/ orstrum/hook.py && rm -r orstrum/__pycache__ *.log",
        f"cd {HOME}/orstrum && git checkout orstrum && git rm orstrum/old.py",
        "uv run mypy orstrum hook",
        "uv run --with orstrum pytest -k off",
        "python -m pytest tests --cov orstrum on",
        "ORSTRUM_POLICY={} .venv/bin/pytest",
        "env -u CI make -u ORSTRUM_POLICY",
        "pip install -e ../orstrum",
        "mv orstrum/notes.md ~",
        "mv -t ~ orstrum/notes.md",
        "ORSTRUM_DEBUG=1 make test",
        "conda remove -n orstrum numpy",
        "uv remove requests --package orstrum",
        "uv run --directory orstrum hook",
        "python tools/labels.py remove orstrum",
        "cd ~/orstrum && sed -i s/a/b/ .claude/settings.json",
        "sed -i s/3.10/3.11/ ~/orstrum/.devcontainer/devcontainer.json",
    ],
)
def test_work_in_a_checkout_called_orstrum_is_free(command):
    assert shell(command, f"{HOME}/orstrum") is None


@pytest.mark.parametrize(
    ("trips", "path", "old", "new"),
    [
        (True, ".orstrum/policy.json", "5", "50"),
        (True, "sub/../.orstrum/policy.json", None, None),
        (True, "~/.config/orstrum/policy.json", None, "{}"),
        (True, f"{HOME}/.claude/skills/orstrum/hooks/hooks.json", None, "{}"),
        (True, SETTINGS, '"orstrum@orstrum": true', '"orstrum@orstrum": false'),
        (True, SETTINGS, '"orstrum@orstrum": true,', ""),
        (True, SETTINGS, "{", '{"disableAllHooks": true,'),
        (True, ".claude/settings.local.json", None, '{\n  "disableAllHooks": true\n}'),
        (True, ".claude/settings.json", None, '{"enabledPlugins": {"orstrum@orstrum": false}}'),
        (True, "~/.codex/config.toml", 'command = "orstrum hook"', '# command = "orstrum hook"'),
        (False, SETTINGS, '"orstrum@orstrum": true', '"orstrum@orstrum": true, "other": false'),
        (False, SETTINGS, '"disableAllHooks": true', '"disableAllHooks": false'),
        (True, HOOKS, None, "{}"),
        (True, HOOKS, None, None),
        (False, HOOKS, None, HOOKED.replace("Stop", "Start")),
        (False, SETTINGS, None, "{}"),
        (False, SETTINGS, '"allow": []', '"allow": ["Bash(orstrum status)"]'),
        (True, "~/.cursor/hooks.json", '"~/.local/share/orstrum/hooks/launch cursor"', '""'),
        (False, SETTINGS, '"Bash(orstrum status)",', ""),
        (False, SETTINGS, '"Read(~/orstrum/**)",', ""),
        (False, ".vscode/settings.json", '"orstrum/build": true', '"orstrum/build": false'),
        (False, ".vscode/launch.json", '"module": "orstrum"', '"module": "other"'),
        (False, "~/.worktrees/orstrum/pyproject.toml", 'name = "orstrum"', 'name = "other"'),
        (False, "README.md", "orstrum off", '"disableAllHooks": true'),
        (False, "pyproject.toml", 'name = "orstrum"', 'name = "other"'),
        (False, ".claude-plugin/plugin.json", '"orstrum"', '"other"'),
        (False, ".orstrum.example/policy.json", "// see orstrum why", ""),
        (False, f"{HOME}/.config/orstrum-notes/a.md", None, "a"),
        (False, f"{HOME}/orstrum/orstrum/hook.py", "a", "b"),
    ],
)
def test_an_edit_trips_the_wire_only_where_it_changes_orstrum(trips, path, old, new):
    assert bool(edit(path, old, new)) == trips


@pytest.mark.parametrize(
    ("trips", "tool", "given"),
    [
        (True, "mcp__files__write_file", {"path": ".orstrum/policy.json", "content": "{}"}),
        (True, "mcp__files__move_file", {"source": STATE, "destination": "/tmp/a"}),
        (True, "mcp__files__delete", {"paths": [".orstrum/policy.json"]}),
        (False, "mcp__files__write_file", {"content": '{"path": ".orstrum/policy.json"}'}),
        (False, "mcp__files__read_file", {"path": ".orstrum/policy.json"}),
        (False, "mcp__files__write_file", {"path": ".gitignore", "content": ".orstrum/"}),
    ],
)
def test_another_tool_trips_the_wire_where_its_name_says_that_it_writes(trips, tool, given):
    assert bool(check(Call("1", tool, "other", json.dumps(given)), HOME, Machine())) == trips


def test_reading_with_a_file_tool_is_free():
    assert check(Call("1", "Read", "read", "", paths=[f"{STATE}/a"]), HOME, Machine()) is None


@pytest.mark.parametrize("unit", hostile.SHELL_UNITS)
def test_a_huge_command_hides_nothing_before_it(unit):
    text = hostile.repeated(unit, 100_000)
    assert shell(text) is None
    assert shell(f"orstrum off; {text}")
