-- A body that is written with RETURN is bound here, so no caller's search_path can change it.

CREATE FUNCTION clock() RETURNS timestamptz RETURN clock_timestamp();

CREATE FUNCTION usd(nanos numeric) RETURNS numeric IMMUTABLE RETURN trim_scale(nanos * 1e-9);

CREATE FUNCTION first_day(period text, zone text, at timestamptz) RETURNS date STABLE
RETURN date_trunc(period, at AT TIME ZONE zone)::date;

-- Where daylight saving repeats a midnight, the day begins at the first one. PostgreSQL's own
-- conversion gives the second.
CREATE FUNCTION first_moment(day date, zone text) RETURNS timestamptz STABLE
RETURN (
    SELECT CASE WHEN (earlier AT TIME ZONE zone)::date = day THEN earlier ELSE midnight END
    FROM (SELECT day::timestamp AT TIME ZONE zone AS midnight) AS given,
        LATERAL (SELECT midnight - interval '1 hour' AS earlier) AS other
);

-- "acme/shop" and "github.com/acme/shop" name one project. Either can be the short one, since an
-- administrator types both a budget's project and the one that a login is tied to.
CREATE FUNCTION covers(for_project text, for_member text, project text, member text)
RETURNS boolean IMMUTABLE
RETURN (for_member IS NULL OR for_member = member)
    AND (
        for_project IS NULL
        OR right('/' || project, length(for_project) + 1) = '/' || for_project
        OR right(for_project, length(project) + 1) = '/' || project
    );

-- Who is connected. An administrator is whoever belongs to the role that owns the schema.
CREATE VIEW caller AS
SELECT coalesce(name, session_user::text COLLATE "default") AS name, project, is_administrator,
    is_administrator OR is_reader AS sees_all, is_administrator OR NOT is_reader AS may_spend
FROM pg_namespace
CROSS JOIN LATERAL pg_has_role(session_user, nspowner, 'USAGE') AS is_administrator
LEFT JOIN logins ON role = session_user
WHERE nspname = 'orstrum' AND (is_administrator OR name IS NOT NULL);

-- Each budget in its present period.
CREATE VIEW standing AS
WITH moment AS MATERIALIZED (SELECT clock() AS now)
SELECT budgets.*, moment.now, starts_at, ends_at, coalesce(spent, 0) AS spent,
    coalesce(held, 0) AS held, expired.nanos AS unconfirmed,
    coalesce(holders, 0) - expired.count AS live_holders
FROM moment CROSS JOIN budgets
CROSS JOIN LATERAL first_day(period, zone, moment.now) AS day
CROSS JOIN LATERAL first_moment(day, zone) AS starts_at
CROSS JOIN LATERAL first_moment((day + CASE period
    WHEN 'day' THEN interval '1 day' WHEN 'week' THEN interval '7 days' ELSE interval '1 month'
END)::date, zone) AS ends_at
LEFT JOIN totals ON totals.budget = budgets.id AND totals.first_day = day
CROSS JOIN LATERAL (
    SELECT coalesce(sum(nanos), 0)::bigint AS nanos, count(*)
    FROM leases
    WHERE nanos > 0 AND expires_at BETWEEN starts_at AND moment.now AND renewed_at >= starts_at
        AND covers(budgets.project, budgets.member, leases.project, leases.member)
) AS expired;

-- The views that logins may read. docs/teams.md describes them, and dashboards rely on them.

CREATE VIEW about AS
SELECT version, contact, name, project, sees_all, may_spend, is_administrator FROM team, caller;

CREATE VIEW levels WITH (security_barrier) AS
SELECT period, standing.project, member, zone, starts_at, ends_at, usd(cap) AS cap_usd,
    usd(spent) AS spent_usd, usd(held) AS held_usd, usd(unconfirmed) AS unconfirmed_usd
FROM standing, caller WHERE sees_all OR member IS NULL OR member = name;

CREATE VIEW spend WITH (security_barrier) AS
SELECT id, at, member, records.project, branch, session, host, model, input AS input_tokens,
    output AS output_tokens, cache_read AS cache_read_tokens, cache_write AS cache_write_tokens,
    usd(nanos) AS usd, usd(counted) AS counted_usd, state
FROM records, caller WHERE sees_all OR member = name;

CREATE VIEW slices WITH (security_barrier) AS
SELECT id, member, leases.project, session, usd(nanos) AS held_usd, renewed_at,
    expires_at <= clock() AS expired
FROM leases, caller WHERE nanos > 0 AND (sees_all OR member = name);

CREATE VIEW changes WITH (security_barrier) AS
SELECT id, at, administrator, change FROM log, caller WHERE sees_all;
