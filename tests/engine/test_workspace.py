import os
import time

import pytest

from orstrum.engine import git as module
from orstrum.engine.git import MAX_FILE_BYTES, GitWorkspace
from tests.support.tampering import Session


@pytest.fixture
def session(project):
    return Session(project, {"tests/a.py": "old\n", "tests/b c.py": "b\n", "tests/d.py": "d\n"})


def workspace(session, folder=""):
    return GitWorkspace(str(session.folder / folder), session.started_at)


@pytest.mark.parametrize(
    "since",
    [
        "true",
        "git commit -qam next",
        "git commit -qa --amend -m again",
        "git switch -qc other && git commit -qam next",
        "git commit -qam next && rm -r .git/logs",
    ],
)
def test_before_is_the_commit_that_the_session_started_from(session, since):
    session.shell(f"echo new > tests/a.py && {since}")
    files = workspace(session, "tests")
    assert (files.before("a.py"), files.now("a.py")) == ("old\n", "new\n")


def test_a_new_file_has_no_past_and_a_removed_one_is_empty(session):
    session.shell("echo new > new.py && git add -A && git commit -qm new && rm -r tests")
    files = workspace(session)
    assert files.before("new.py") is None
    assert (files.before("tests/a.py"), files.now("tests/a.py")) == ("old\n", "")


def test_touched_lists_the_wanted_files_that_changed_or_went(session):
    session.shell("echo new > tests/a.py && rm 'tests/b c.py' && touch tests/new.py")
    folder = str(session.folder / "tests")
    assert workspace(session).touched(folder, bool) == [f"{folder}/a.py", f"{folder}/b c.py"]
    assert workspace(session).touched(folder, lambda path: "c.py" in path) == [f"{folder}/b c.py"]


def test_outside_git_nothing_is_known(project):
    files = workspace(Session(project, {"a.py": "a"}, "plain"))
    assert [files.before("a.py"), files.now("a.py"), files.touched(".", bool)] == [None] * 3


def test_a_repository_without_commits_has_no_past(project):
    session = Session(project, {"a.py": "a"}, "plain")
    session.shell("git init -q")
    assert (workspace(session).before("a.py"), workspace(session).touched(".", bool)) == (None, [])


def test_a_linked_worktree_and_a_linked_folder_are_followed(session):
    session.shell("git worktree add -q ../tree && ln -s tree ../link")
    assert workspace(session, "../link").before("tests/a.py") == "old\n"


def test_odd_files_are_unknown_or_read_as_text(project):
    session = Session(project, {"big": "x" * (MAX_FILE_BYTES + 1)})
    (project / "binary").write_bytes(b"\xff\0\r\n")
    os.mkfifo(project / "pipe")
    files = workspace(session)
    assert [files.before("big"), files.now("big"), files.now("."), files.now("a\0")] == [None] * 4
    assert (files.now("binary"), files.now("pipe")) == ("\ufffd\0\n", "")


def test_no_program_of_the_repositorys_is_run(session):
    for key in (
        "core.fsmonitor",
        "core.pager",
        "filter.f.smudge",
        "filter.f.clean",
        "diff.f.textconv",
    ):
        session.shell(f"git config {key} 'touch ran #'")
    session.shell("echo '* filter=f diff=f' > .gitattributes && echo new > tests/a.py")
    files = workspace(session)
    assert files.before("tests/a.py") == "old\n" and files.touched("tests", bool)
    assert not (session.folder / "ran").exists()


def test_a_missing_git_is_no_error(session, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert workspace(session).before("tests/a.py") is None


def test_a_slow_git_is_given_up_on(session, home, monkeypatch):
    (home / "git").write_text("#!/bin/sh\nexec sleep 30\n")
    (home / "git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{home}:{os.environ['PATH']}")
    monkeypatch.setattr(module, "GIT_SECONDS", 0.1)
    started = time.monotonic()
    assert workspace(session).before("tests/a.py") is None
    assert time.monotonic() - started < 10
