"""Reading the server's views. A member gets its own rows, and any other login everybody's."""

from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal

from msgspec import Struct

from orstrum.team.connection import Connection, Row

# Every time zone's midnight falls on a quarter of an hour, so the caller can make days of these.
QUARTER_HOUR = "floor(extract(epoch FROM at) / 900) * 900"
COLUMNS = ("member", "project", "branch", "session", "host", "model")


class BudgetLevel(Struct, frozen=True):
    period: str
    project: str | None
    member: str | None
    zone: str
    ends_at: datetime
    cap_usd: Decimal
    spent_usd: Decimal
    held_usd: Decimal
    unconfirmed_usd: Decimal  # the part of `held_usd` whose slices have expired


class Spend(Struct, frozen=True):
    key: str  # a column's value, or a quarter of an hour in epoch seconds
    input: int
    output: int
    cache_read: int
    cache_write: int
    nanos: int


class Rights(Struct, frozen=True):
    tables: list[str]  # those that the login can read or change directly
    may_call: bool  # it can call `report` and `renew`


def levels(server: Connection) -> list[BudgetLevel]:
    rows = server.rows(
        "SELECT period, project, member, zone, ends_at, cap_usd, spent_usd, held_usd,"
        " unconfirmed_usd FROM orstrum.levels"
        " ORDER BY member NULLS FIRST, project NULLS FIRST, ends_at - starts_at"
    )
    return [BudgetLevel(**row) for row in rows]


def count_doubted(server: Connection) -> int:
    return int(server.value("SELECT count(*) FROM orstrum.spend WHERE state = 'doubted'"))


def spend(
    server: Connection, by: str, since: float, until: float, project: str | None, host: str | None
) -> Iterator[Spend]:
    """The counted spend for each value of one of COLUMNS, or else for each quarter of an hour."""
    key = by if by in COLUMNS else QUARTER_HOUR
    tokens = ", ".join(
        f"coalesce(sum({kind}_tokens) FILTER (WHERE state = 'counted'), 0) AS {kind}"
        for kind in ("input", "output", "cache_read", "cache_write")
    )
    rows = server.rows(
        f"SELECT ({key})::text AS key, {tokens}, sum(counted_usd) * 1000000000 AS nanos"
        " FROM orstrum.spend WHERE (state = 'counted' OR counted_usd > 0)"
        " AND at >= to_timestamp(%s) AND at < to_timestamp(%s)"
        " AND orstrum.covers(%s, NULL, project, member) AND host = coalesce(%s, host) GROUP BY 1",
        *(since, until, project, host),
    )
    for row in rows:
        name = row.pop("key")
        yield Spend(name, **{column: int(amount) for column, amount in row.items()})


def records(server: Connection, member: str | None, count: int) -> list[Row]:
    """The doubted records, and then the newest."""
    return server.rows(
        "SELECT id, at, member, project, model, usd, counted_usd, state FROM orstrum.spend"
        " WHERE member = coalesce(%s, member) ORDER BY state <> 'doubted', id DESC LIMIT %s",
        *(member, count),
    )


def slices(server: Connection) -> list[Row]:
    return server.rows(
        "SELECT id, renewed_at, member, project, session, held_usd, expired FROM orstrum.slices"
        " ORDER BY id"
    )


def changes(server: Connection) -> list[Row]:
    return server.rows("SELECT at, administrator, change FROM orstrum.changes ORDER BY id")


def rights(server: Connection) -> Rights:
    in_schema = "= 'orstrum'::regnamespace"
    tables = server.rows(
        f"SELECT relname FROM pg_class WHERE relnamespace {in_schema} AND relkind = 'r'"
        " AND has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE, TRUNCATE') ORDER BY 1"
    )
    may_call = server.value(
        "SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc"
        f" WHERE pronamespace {in_schema} AND proname IN ('report', 'renew')"
    )
    return Rights([row["relname"] for row in tables], bool(may_call))
