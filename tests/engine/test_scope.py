"""Where relative scope paths start, and what becomes of a limit that cannot be read."""

import os

import pytest

from tests.support.cli import write, write_policy
from tests.support.session import Session


def allowed(*paths):
    return [Session().attempt("Read", file_path=str(path)) == {} for path in paths]


@pytest.fixture
def own(home):
    return write(home / ".config/orstrum/policy.json", {"scope": {"paths": ["src"]}})


def test_your_paths_start_at_the_repositorys_root(own, project, monkeypatch):
    (project / ".git").mkdir()
    monkeypatch.chdir(write(project / "src/a.py", "").parent)
    assert allowed(project / "src/a.py", project / "b.py") == [True, False]


def test_a_policy_in_the_home_folder_does_not_move_them(own, home, monkeypatch):
    write_policy(home)
    monkeypatch.chdir(write(home / "app/a.py", "").parent)
    assert allowed(home / "app/src/a.py", home / "src/a.py") == [True, False]


def test_a_repositorys_paths_start_at_its_policy_even_from_a_submodule(project, monkeypatch):
    write_policy(project, scope={"paths": ["lib"]})
    monkeypatch.chdir(write(project / "lib/.git", "").parent)
    assert allowed(project / "lib/a.py", project / "b.py") == [True, False]


def test_a_folder_that_cannot_be_searched_lifts_no_limit(own, monkeypatch):
    Session().start()

    def refusing(real):  # permissions would not stop a test that runs as root
        def call(path, **options):
            if path == str(own):
                raise PermissionError(13, "Permission denied")
            return real(path, **options)

        return call

    for name in ("lstat", "stat"):
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    assert "cannot be read: Permission denied" in Session().start().user
    assert allowed("src/a.py", "b.py") == [True, False]


@pytest.mark.parametrize(("gitdir", "inside"), [("worktrees", True), ("modules", False)])
def test_a_file_in_a_linked_worktree_stands_for_the_projects_own(project, gitdir, inside):
    write_policy(project, scope={"paths": ["src"]})
    tree = write(project / "trees/x/.git", f"gitdir: {project}/.git/{gitdir}/x\n").parent
    assert allowed(tree / "src/a.py", tree / "b.py") == [inside, False]


def test_that_holds_for_a_session_that_runs_in_another_worktree(own, project, monkeypatch):
    for name in "xy":
        write(project / f"trees/{name}/.git", f"gitdir: {project}/.git/worktrees/{name}\n")
    monkeypatch.chdir(project / "trees/x")
    assert allowed(project / "trees/y/src/a.py", project / "trees/y/b.py") == [True, False]


def test_a_call_in_scope_still_meets_the_other_rules(project):
    write_policy(project, scope={"tools": ["Bash", "Write"]}, ceilings={"tool_usd": {"Write": 0}})
    session = Session()
    session.start()
    session.ask()
    assert session.attempt(command="ls") == {}
    assert session.attempt("Read", file_path="a.py").decision == "deny"
    assert session.attempt("Write", file_path="a.py").decision == "deny"
    assert session.attempt(command="rm .orstrum/policy.json").decision == "ask"


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("**/test_*.py", ["test_a.py", "src/deep/test_a.py"], ["src/latest_prices.py"]),
        ("**/test/**", ["test/a.py", "src/test/deep/a.py"], ["src/latest/a.py", "tests/a.py"]),
        ("packages/**/**/ui", ["packages/ui/a.ts", "packages/x/y/ui/a.ts"], ["packages/gui/a.ts"]),
        ("packages/*/ui", ["packages/x/ui/a.ts", "packages/x/y/ui/a.ts"], ["packages/ui/a.ts"]),
    ],
)
def test_two_stars_stand_for_whole_folders(project, pattern, inside, outside):
    write_policy(project, scope={"paths": [pattern]})
    assert all(allowed(*(project / each for each in inside)))
    assert not any(allowed(*(project / each for each in outside)))


def test_the_hosts_plans_and_memory_are_in_any_scope(own, home):
    notes = (".claude/plans/a.md", ".claude/projects/p/memory/MEMORY.md", ".claude/other.md")
    assert allowed(*(home / each for each in notes)) == [True, True, False]
