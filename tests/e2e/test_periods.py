from concurrent.futures import ThreadPoolExecutor

from tests.support.cli import write_policy
from tests.support.guards import zone_at_noon
from tests.support.messages_api import THIRTY_CENTS, steps

STOP = "Orstrum stopped this session at ceilings.day_usd"


def test_six_sessions_share_a_day_and_a_seventh_gets_no_free_request(claude):
    claude.env["TZ"] = zone_at_noon()
    claude.api.usage = THIRTY_CENTS
    write_policy(claude.project, ceilings={"day_usd": 4})
    names = [f"session{number}" for number in range(6)]
    claude.api.scripts |= {name: steps(20) for name in names}

    with ThreadPoolExecutor(len(names)) as pool:
        runs = list(pool.map(lambda name: claude.run(prompt=f"SCRIPT:{name}"), names))

    assert all(STOP in run.shown for run in runs)
    assert len(claude.api.requests) == 13  # $3.90
    seventh = claude.run(steps(20))
    assert "$3.90 of $4.00 is spent" in seventh.shown
    assert len(claude.api.requests) == 13

    claude.orstrum("allow", "0.5")
    claude.run(steps(20), "--resume", runs[0].session)
    assert len(claude.api.requests) == 15
    claude.orstrum("audit", "verify")
