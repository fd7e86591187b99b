import shutil
import subprocess

import pytest

from orstrum.engine import projects
from orstrum.store import database
from tests.support import spend


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "protocol.file.allow=always", *map(str, arguments)]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def repository(folder):
    (folder / "src").mkdir(parents=True)
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "first")
    return folder


@pytest.fixture
def repo(tmp_path):
    return repository(tmp_path / "repo")


def imported(**directories):
    """The project of each session, once a transcript from each directory has been imported."""
    for session, directory in directories.items():
        spend.append(session, spend.response(session, 1, sessionId=session, cwd=str(directory)))
    spend.rows()
    with database.connect() as db:
        return dict(db.execute("SELECT id, project FROM sessions"))


def test_subfolders_links_worktrees_and_submodules_are_one_project(repo, home, tmp_path):
    git(repo, "worktree", "add", tmp_path / "beside")
    git(repo, "worktree", "add", repo / ".claude/worktrees/inside")
    git(repo, "submodule", "add", repository(tmp_path / "library"), "vendor")
    (tmp_path / "link").symlink_to(repo / "src")
    (repo / "src/.orstrum").mkdir()
    (repo / "src/.orstrum/policy.json").write_text("{}")
    places = ["repo/src", "link", "beside", "repo/.claude/worktrees/inside", "repo/vendor"]

    assert {projects.project_of(str(tmp_path / each), str(home)) for each in places} == {str(repo)}


def test_a_repository_inside_another_is_its_own_project(repo, home):
    inner = repository(repo / "inner")
    assert projects.project_of(str(inner / "src"), str(home)) == str(inner)


@pytest.mark.parametrize(("bare", "named"), [("all.git", "all.git"), ("all/.bare", "all")])
def test_the_worktrees_of_a_bare_repository_are_one_project(repo, home, tmp_path, bare, named):
    git(tmp_path, "clone", "--bare", repo, bare)
    for name in ("one", "two"):
        git(tmp_path / bare, "worktree", "add", tmp_path / name)
        assert projects.project_of(str(tmp_path / name), str(home)) == str(tmp_path / named)


def test_outside_git_a_policy_marks_the_project_and_the_home_folder_marks_none(home):
    repository(home)
    for folder in (".orstrum", "notes/.orstrum"):
        (home / folder).mkdir(parents=True)
        (home / folder / "policy.json").write_text("{}")

    assert projects.project_of(str(home / "notes/2027"), str(home)) == str(home / "notes")
    assert projects.project_of(str(home / "src"), str(home)) == str(home / "src")


@pytest.mark.parametrize("contents", [b"", b"gitdir: \0", b"\n\xff"])
def test_a_damaged_git_file_leaves_its_folder_a_project(project, home, contents):
    (project / ".git").write_bytes(contents)
    assert projects.project_of(str(project), str(home)) == str(project)


def test_imported_sessions_find_their_project_after_their_worktree_is_deleted(repo, tmp_path):
    for worktree in (tmp_path / "seen", tmp_path / "unpruned", repo / ".claude/worktrees/inside"):
        git(repo, "worktree", "add", worktree)
    imported(early=tmp_path / "seen")
    git(repo, "worktree", "remove", tmp_path / "seen")
    git(repo, "worktree", "remove", repo / ".claude/worktrees/inside")
    shutil.rmtree(tmp_path / "unpruned")

    found = imported(
        seen=tmp_path / "seen/src",
        unpruned=tmp_path / "unpruned",
        inside=repo / ".claude/worktrees/inside",
    )

    assert found == dict.fromkeys(["early", "seen", "unpruned", "inside"], str(repo))


def test_a_deleted_project_keeps_its_subfolders_and_joins_no_other(tmp_path):
    gone = tmp_path / "gone"
    found = imported(above=tmp_path, root=gone, below=gone / "src")
    assert found == {"above": str(tmp_path), "root": str(gone), "below": str(gone)}
