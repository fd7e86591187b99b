import json
import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support import guards
from tests.support.cli import eventually, write_policy
from tests.support.messages_api import THIRTY_CENTS, bash, steps


def test_four_guards_and_a_session_share_one_day(claude):
    claude.env["TZ"] = guards.zone_at_noon()
    claude.api.usage = THIRTY_CENTS
    write_policy(claude.project, ceilings={"day_usd": 4})
    guards_at_work = threading.Event()
    turns = [*steps(1), bash("true", until=guards_at_work.is_set), *steps(20)]

    def spent():
        rows = json.loads(claude.orstrum("report", "--json", "--by", "host").stdout)["rows"]
        return {row["key"]: row["usd"] for row in rows}

    with (
        guards.spenders(4, env=claude.env, cwd=claude.project) as spenders,
        ThreadPoolExecutor(1) as pool,
    ):
        session = pool.submit(claude.run, turns)
        try:
            eventually(lambda: len(claude.api.requests) == 2)
            spenders.start()  # while the session's second request is under way
            eventually(lambda: "python" in spent())
        finally:
            guards_at_work.set()
        keys, by_guards = spenders.finish()

    assert keys == {"day_usd"}
    assert "stopped this session at ceilings.day_usd" in session.result().shown
    by_session = round(len(claude.api.requests) * 0.3, 2)
    assert round(by_guards + by_session, 2) == 3.9
    assert spent() == {"python": by_guards, "claude": by_session}
    claude.orstrum("audit", "verify")
