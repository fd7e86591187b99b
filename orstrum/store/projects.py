"""The project of each session. A trigger moves a session's running sums along with it."""

from orstrum.store.database import Database, storable

UNASSIGNED = "project = '' AND directory != ''"


def unassigned_directories(db: Database) -> list[str]:
    query = f"SELECT DISTINCT directory FROM sessions WHERE {UNASSIGNED}"
    return [directory for (directory,) in db.execute(query)]


def by_directory(db: Database) -> dict[str, str]:
    """The project of each directory in which a session has run, as it was last seen."""
    query = "SELECT directory, project FROM sessions WHERE project != '' ORDER BY seen_at"
    return dict(db.execute(query))


def assign(db: Database, directory: str, project: str) -> None:
    query = f"UPDATE sessions SET project = ? WHERE {UNASSIGNED} AND directory = ?"
    db.execute(query, (storable(project), directory))
