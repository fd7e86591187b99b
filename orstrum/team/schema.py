"""Creating and migrating the server's schema.

Each version is a folder of migrations/, whose files run in the order of their names. Add a folder,
and never edit one that has been released. A new version must keep `report` and `renew` working
for the releases before it, since a team's machines are not upgraded all at once.
"""

import secrets
from pathlib import Path

from msgspec import Struct

from orstrum.team.connection import NO_SCHEMA, Connection, TeamError

MIGRATIONS = Path(__file__).with_name("migrations")
OLDEST_SERVER = 140000  # PostgreSQL 14
_INIT_LOCK = 0x6F727374  # "orst"
_OWNER = "SELECT nspowner::regrole::text AS role FROM pg_namespace WHERE nspname = 'orstrum'"


class About(Struct, frozen=True):
    """The team, and who the connected login is in it."""

    version: int
    contact: str
    name: str
    project: str | None  # the one that all of the login's spend counts for
    sees_all: bool
    may_spend: bool
    is_administrator: bool


def latest_version() -> int:
    return max(int(folder.name) for folder in MIGRATIONS.glob("[0-9]*"))


def about(server: Connection) -> About:
    """Fails unless the login belongs to the team and the schema is new enough."""
    rows = server.rows(
        "SELECT version, contact, name, project, sees_all, may_spend, is_administrator"
        " FROM orstrum.about"
    )
    if not rows:
        raise TeamError("this login is not a member of the team")
    found = About(**rows[0])
    if found.version < latest_version():
        raise TeamError(NO_SCHEMA)
    return found


def migrate(server: Connection) -> int:
    """Bring the schema up to date in one transaction, and return the version that it had."""
    if int(server.value("SHOW server_version_num")) < OLDEST_SERVER:
        raise TeamError("a team needs PostgreSQL 14 or later")
    server.rows("BEGIN")
    server.rows("SELECT pg_advisory_xact_lock(%s)", _INIT_LOCK)
    if existing := server.rows(_OWNER):
        owner = existing[0]["role"]
        before = int(server.value("SELECT version FROM orstrum.team"))
    else:
        owner = _create_owner(server)
        before = 0
    if before > latest_version():
        raise TeamError("the team's schema is from a newer Orstrum: upgrade this one")

    server.rows(f"SET LOCAL ROLE {owner}")
    server.rows("SET LOCAL search_path = orstrum, pg_temp")
    for version in range(before + 1, latest_version() + 1):
        for file in sorted(MIGRATIONS.glob(f"{version}/*.sql")):
            server.rows(file.read_text(encoding="utf-8"))
        server.rows("UPDATE team SET version = %s", version)
        server.rows("SELECT logged(%s)", f"Migrated the schema to version {version}.")
    server.rows("SELECT grant_rights()")
    server.rows("COMMIT")
    return before


def _create_owner(server: Connection) -> str:
    """Members' calls run as this role, which cannot log in and owns nothing but the schema."""
    owner = f"orstrum_owner_{secrets.token_hex(4)}"  # a server's databases share their roles
    server.rows(f"CREATE ROLE {owner} NOLOGIN")
    server.rows(f"GRANT {owner} TO CURRENT_USER")
    server.rows(f"CREATE SCHEMA orstrum AUTHORIZATION {owner}")
    return owner
