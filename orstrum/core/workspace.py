"""What the rules may ask about the files behind the calls."""

from __future__ import annotations


class Workspace:
    """This one knows nothing, so only the calls are judged. The engine's subclasses know more.

    Paths are absolute, and None means "not known".
    """

    home = ""

    def before(self, path: str) -> str | None:
        """What the file held in the commit that the session started from."""
        return None

    def now(self, path: str) -> str | None:
        """What a file in a git repository holds now, and "" if it is gone."""
        return None

    def is_recent(self, path: str) -> bool:
        """Whether anyone has written the file since the session started."""
        return False

    def changed(self, folder: str) -> list[str] | None:
        """That commit's files under the folder that are recent or gone."""
        return None

    def containing(self, folder: str, word: str) -> list[str]:
        """That commit's files under the folder that hold the word."""
        return []

    def instructions(self, folder: str) -> dict[str, str]:
        """The project's instructions for an agent that works in the folder, by path."""
        return {}
