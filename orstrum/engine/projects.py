"""Which project a directory, and so a session, belongs to.

A project is one repository with its subfolders, submodules and worktrees. It is named by the real
path of its main checkout. Outside any repository, it is the nearest folder that has a policy, or
else the directory itself.
"""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from orstrum.policy import discover
from orstrum.store import projects
from orstrum.store.database import Database

MAX_PATH_BYTES = 4096


def project_of(directory: str, home: str) -> str:
    """The project of a directory, which need not exist any more. "" if it is no absolute path.

    The home folder's policy, or its repository of dotfiles, is over every project and makes none.
    """
    if not os.path.isabs(directory) or "\0" in directory:
        return ""
    real = _resolved(directory)
    folders = [each for each in (real, *real.parents) if each != _resolved(home)]
    for folder in folders:
        if os.path.lexists(folder / ".git"):
            return str(_main_checkout(folder))
    with_policy = (each for each in folders if os.path.lexists(each / discover.PROJECT_FILE))
    return str(next(with_policy, real))


def assign(db: Database, home: str) -> None:
    """Give a project to each session that has none: those of imported or upgraded history."""
    directories = projects.unassigned_directories(db)
    if not directories:
        return
    known = projects.by_directory(db)
    found = {each: project_of(each, home) for each in directories}
    # A folder that is gone can no longer say which repository it was a worktree of.
    lost = [each for each, project in found.items() if project and not os.path.exists(project)]
    if lost:
        known |= _worktrees({*known.values(), *found.values()})
    for directory in sorted(lost):  # a folder comes before its subfolders
        found[directory] = known[directory] = _recalled(directory, known) or found[directory]
    for directory, project in found.items():
        with db.writing():
            projects.assign(db, directory, project or directory)


def _main_checkout(checkout: Path) -> Path:
    """In a worktree or a submodule, `.git` is a file that names a folder of the main checkout's."""
    git_folder = _path_in(checkout / ".git", checkout)
    if git_folder is None:
        return checkout
    for folder in reversed(git_folder.parents):
        if folder.name == ".git":
            return folder.parent
    # This repository is bare, or is kept apart from its checkout.
    if git_folder.parent.name == "worktrees":
        git_folder = git_folder.parent.parent
    return git_folder.parent if git_folder.name.startswith(".") else git_folder


def _worktrees(repositories: Iterable[str]) -> dict[str, str]:
    """The project of each worktree that git lists, as it does until a deleted one is pruned."""
    found = {}
    for repository in filter(None, repositories):
        for listing in (Path(repository, ".git", "worktrees"), Path(repository, "worktrees")):
            if not os.access(listing, os.R_OK | os.X_OK):
                continue
            for entry in listing.glob("*/gitdir"):
                if marker := _path_in(entry, entry.parent):
                    found[str(marker.parent)] = repository
    return found


def _recalled(directory: str, known: Mapping[str, str]) -> str:
    """The project that is known for a deleted folder, or for a deleted folder above it."""
    for path in (Path(directory), _resolved(directory)):
        for folder in (path, *path.parents):
            if str(folder) in known and not os.path.exists(folder):
                return known[str(folder)]
    return ""


def _path_in(file: Path, base: Path) -> Path | None:
    """The path that one of git's one-line files holds."""
    if not (os.path.isfile(file) and os.access(file, os.R_OK)):
        return None
    with file.open("rb") as stream:
        line = os.fsdecode(stream.readline(MAX_PATH_BYTES)).removeprefix("gitdir:").strip()
    return _resolved(base / line) if line and "\0" not in line else None


def _resolved(path: str | Path) -> Path:
    return Path(os.path.realpath(path))
