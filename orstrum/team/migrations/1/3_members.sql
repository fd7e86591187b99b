-- The two functions that a machine calls: `report` and `renew`. Both are safe to repeat.

-- The most that one call may claim on its own word. No model request costs more.
CREATE FUNCTION plausible_nanos() RETURNS bigint IMMUTABLE RETURN 50e9;

CREATE FUNCTION take_lock() RETURNS void LANGUAGE plpgsql SET search_path = orstrum, pg_temp AS $$
BEGIN
    -- A caller that left its transaction open would hold everybody up.
    PERFORM set_config('idle_in_transaction_session_timeout', '2s', true);
    -- A machine gives a call up after five seconds. Serving it later would only lengthen the queue.
    PERFORM set_config('lock_timeout', '4s', true);
    PERFORM FROM team FOR UPDATE;
END $$;

CREATE FUNCTION spender() RETURNS caller LANGUAGE plpgsql SET search_path = orstrum, pg_temp AS $$
DECLARE
    who caller;
BEGIN
    SELECT * INTO who FROM caller WHERE may_spend;
    IF NOT FOUND THEN
        RAISE 'this login is not a member of the team';
    END IF;
    RETURN who;
END $$;

-- Put a record into the totals of the budgets that cover it, or with -1 take it out.
CREATE FUNCTION count_record(entry records, sign integer) RETURNS void
LANGUAGE plpgsql SET search_path = orstrum, pg_temp AS $$
BEGIN
    INSERT INTO totals (budget, first_day, spent)
    SELECT id, first_day(period, zone, entry.at), sign * entry.nanos
    FROM budgets WHERE covers(project, member, entry.project, entry.member)
    ON CONFLICT (budget, first_day) DO UPDATE SET spent = totals.spent + excluded.spent;
END $$;

-- Take a changed lease's old amount out of the totals, and put its new amount in.
CREATE FUNCTION count_lease() RETURNS trigger
LANGUAGE plpgsql SET search_path = orstrum, pg_temp AS $$
BEGIN
    INSERT INTO totals (budget, first_day, held, holders)
    SELECT id, first_day(period, zone, at), sum(sign * nanos), sum(sign)
    FROM budgets,
        (VALUES (-1, OLD.nanos, OLD.renewed_at), (1, NEW.nanos, NEW.renewed_at))
            AS change (sign, nanos, at)
    WHERE nanos > 0 AND covers(project, member, NEW.project, NEW.member)
    GROUP BY 1, 2
    ON CONFLICT (budget, first_day) DO UPDATE
    SET held = totals.held + excluded.held, holders = totals.holders + excluded.holders;
    RETURN NULL;
END $$;

-- A new lease holds nothing, and a deleted one is too old to count.
CREATE TRIGGER count_lease AFTER UPDATE ON leases FOR EACH ROW
WHEN (OLD.nanos <> NEW.nanos OR (NEW.nanos > 0 AND OLD.renewed_at <> NEW.renewed_at))
EXECUTE FUNCTION count_lease();

-- Record what a session has spent since its last report, and lower its lease to `keep`.
-- `amounts` has an object for each model. `age_seconds` is how long ago the money was spent.
CREATE FUNCTION report(
    slice text, turn bigint, session text, project text, branch text, host text,
    age_seconds double precision, amounts jsonb, first_request bigint, keep bigint
) RETURNS void LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = orstrum, pg_temp AS $$
DECLARE
    who caller := spender();
    lease leases;
    counted records[];
    spent_at timestamptz;
    claimed numeric;
    -- No period is this long, so older leases count nowhere.
    oldest_lease timestamptz := clock() - interval '35 days';
BEGIN
    IF keep < 0 OR jsonb_array_length(amounts) > 100 OR age_seconds NOT BETWEEN 0 AND 1e9 THEN
        RAISE 'this report is out of range';
    END IF;

    -- Calls take turns at the lock, so what changes no total comes before it.
    -- NOT EXISTS keeps the numbers of slices small, since a conflict uses one up too.
    INSERT INTO leases (member, slice, session, project, host, renewed_at, expires_at)
    SELECT who.name, slice, session, coalesce(who.project, project), host, clock(), clock()
    WHERE NOT EXISTS (SELECT FROM leases WHERE member = who.name AND leases.slice = report.slice)
    ON CONFLICT DO NOTHING;
    SELECT * INTO STRICT lease FROM leases WHERE member = who.name AND leases.slice = report.slice;

    -- A request that was under way at midnight belongs to the period in which it was reserved.
    spent_at := clock() - make_interval(secs => age_seconds);
    IF lease.nanos > 0 AND spent_at < lease.period_ends_at + interval '15 minutes' THEN
        spent_at := least(spent_at, lease.period_ends_at - interval '1 microsecond');
    END IF;

    SELECT sum(nanos) INTO claimed FROM jsonb_to_recordset(amounts) AS given (nanos bigint);
    WITH stored AS (
        INSERT INTO records (
            member, slice, turn, model, at, session, project, branch, host,
            nanos, input, output, cache_read, cache_write, first_request, state
        )
        SELECT who.name, slice, turn, model, spent_at, lease.session, lease.project, branch,
            lease.host, nanos, input, output, cache_read, cache_write,
            CASE WHEN first_request <= least(nanos, plausible_nanos()) THEN first_request ELSE 0 END,
            CASE WHEN claimed > lease.nanos + plausible_nanos() THEN 'doubted' ELSE 'counted' END
        FROM jsonb_to_recordset(amounts) AS given (
            model text, nanos bigint, input bigint, output bigint, cache_read bigint,
            cache_write bigint
        )
        ON CONFLICT DO NOTHING
        RETURNING records AS entry
    )
    SELECT array_agg(entry) INTO counted FROM stored WHERE (entry).state = 'counted';

    PERFORM take_lock();
    PERFORM count_record(entry, 1) FROM unnest(counted) AS entry;
    UPDATE leases SET nanos = least(nanos, keep), turn = report.turn
    WHERE id = lease.id AND leases.turn < report.turn;
    IF lease.turn = 0 THEN -- each new lease clears the old ones away
        DELETE FROM leases WHERE renewed_at < oldest_lease;
    END IF;
END $$;

-- What a host's first request has lately cost this member, or else the team. 0 if that is unknown.
CREATE FUNCTION usual_first_request(who text, program text) RETURNS bigint
LANGUAGE plpgsql SET search_path = orstrum, pg_temp AS $$
BEGIN
    RETURN coalesce(
        (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY first_request) FROM (
            SELECT first_request FROM records
            WHERE first_request > 0 AND state = 'counted' AND host = program AND member = who
            ORDER BY id DESC LIMIT 5
        ) AS own),
        (SELECT percentile_disc(0.5) WITHIN GROUP (ORDER BY first_request) FROM (
            SELECT first_request FROM records
            WHERE first_request > 0 AND state = 'counted' AND host = program
            ORDER BY id DESC LIMIT 5
        ) AS everyone),
        0
    );
END $$;

-- After the report of the same turn, raise the lease to between `need` and `want`, or leave it
-- as it is if `need` does not fit. Returns the lease and the level of each budget that covers it.
CREATE FUNCTION renew(slice text, turn bigint, need bigint, want bigint)
RETURNS jsonb LANGUAGE plpgsql STRICT SECURITY DEFINER SET search_path = orstrum, pg_temp
SET jit = off AS $$ -- compiling a query would take far longer than running it
DECLARE
    who caller := spender();
    lease leases;
    budget standing;
    levels jsonb := '[]';
    doubted numeric;
    others_hold bigint;
    holders bigint; -- of live leases under a budget, with this one
    budget_room numeric;
    room numeric := 1e17; -- under the tightest budget
    share numeric := 1e17; -- of the room, for one lease
    period_end timestamptz;
    granted bigint := 0;
    moment timestamptz;
    first_request bigint;
BEGIN
    -- Calls take turns at the lock, so what needs no lock comes before it.
    SELECT usual_first_request(who.name, host) INTO first_request
    FROM leases WHERE member = who.name AND leases.slice = renew.slice;

    PERFORM take_lock();
    moment := clock();
    SELECT * INTO lease FROM leases WHERE member = who.name AND leases.slice = renew.slice;
    IF NOT FOUND OR lease.turn <> turn THEN
        RAISE 'a later call has overtaken this one';
    END IF;

    FOR budget IN
        SELECT * FROM standing WHERE covers(project, member, lease.project, who.name) ORDER BY id
    LOOP
        -- The lease must be dated in the period whose room it takes, even at midnight.
        moment := budget.now;
        -- A doubted record closes the budget to its sender, and to nobody else.
        SELECT coalesce(sum(nanos), 0) INTO doubted FROM records
        WHERE state = 'doubted' AND member = who.name AND at >= budget.starts_at
            AND covers(budget.project, budget.member, project, member);
        others_hold := budget.held;
        IF lease.renewed_at >= budget.starts_at THEN
            others_hold := others_hold - lease.nanos;
        END IF;
        holders := budget.live_holders;
        IF lease.nanos = 0 OR lease.expires_at <= moment THEN
            holders := holders + 1;
        END IF;
        budget_room := budget.cap - budget.spent - doubted - others_hold;
        room := least(room, budget_room);
        -- Slices shrink with what is left and as a fleet grows, so that little lies idle in them.
        share := least(share, budget_room / (16 * greatest(holders, 1)));
        period_end := least(period_end, budget.ends_at);
        levels := levels || jsonb_build_object(
            'period', budget.period, 'project', budget.project, 'member', budget.member,
            'starts_at', extract(epoch FROM budget.starts_at),
            'ends_at', extract(epoch FROM budget.ends_at),
            'cap', budget.cap, 'spent', budget.spent + doubted, 'held', others_hold,
            'unconfirmed', least(others_hold, budget.unconfirmed)
        );
    END LOOP;

    IF need <= room AND need <= greatest(plausible_nanos(), room / 4) THEN
        granted := greatest(need, least(want, share));
    END IF;
    UPDATE leases SET nanos = greatest(nanos, granted), renewed_at = moment,
        expires_at = least(moment + interval '15 minutes', period_end), period_ends_at = period_end
    WHERE id = lease.id
    RETURNING * INTO lease;

    RETURN jsonb_build_object(
        'nanos', lease.nanos,
        'seconds', extract(epoch FROM lease.expires_at - moment),
        'levels', levels,
        'first_request', first_request,
        'contact', (SELECT contact FROM team)
    );
END $$;
