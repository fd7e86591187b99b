"""The weekly and five-hour limits as they stand now: measured, estimated or metered."""

from __future__ import annotations

from orstrum.core.model.text import nanos
from orstrum.core.usage import readings

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.model.policy import Policy
    from orstrum.core.shapes import Ledger, Reading, Window
    from orstrum.core.state import State

# Use on another device makes points look cheap, so a pair vouches for only so many more.
MAX_CARRY_PAIRS = 3


def current(policy: Policy, state: State, now: float) -> tuple[list[Window], list[Window]]:
    """The weekly and the five-hour limits that apply to this agent."""
    weeks: list[Window] = []
    five_hours: list[Window] = []
    for name, window in of_plan(policy, state, now).items():
        if name == "five_hour":
            five_hours.append(window)
        elif _is_model(window["model"], state.agent.model):
            weeks.append(window)
    if usd := policy.budget.week_usd:
        weeks.append(_metered(state.ledger, readings.WEEK, usd, now, None))
    if usd := policy.budget.five_hour_usd:
        pause_at = policy.five_hour.pause_at
        five_hours.append(_metered(state.ledger, readings.FIVE_HOURS, usd, now, pause_at))
    return weeks, five_hours


def of_plan(policy: Policy, state: State, now: float) -> dict[str, Window]:
    """Each of the subscription's limits, whichever model it is for."""
    caps = {"five_hour": policy.five_hour.pause_at - 1}  # carrying never enters a pause
    return {
        name: _window(state, name, reading, now, caps.get(name, 100))
        for name, reading in readings.believed(state.account, state.session, now).items()
    }


def _is_model(label: str, model: str) -> bool:
    """Whether a label such as "Fable" or "Opus 5.6" covers a model. An empty one covers all."""
    return label.lower().replace(" ", "-").replace(".", "-") in model.lower().replace(".", "-")


def _window(state: State, name: str, reading: Reading, now: float, cap: float) -> Window:
    percent = reading["percent"]
    source = "measured" if readings.fresh(reading, now) else "estimated"
    # Where every response brings a figure, spend since the last is about to have its own.
    if source == "estimated" or not state.session.sampled:
        carried = min(percent + _points_since(state, name, reading), cap)
        if carried >= percent + 1:
            percent, source = round(carried, 6), "estimated"
    return {
        "percent": percent,
        "resets_at": reading["resets_at"],
        "source": source,
        "at": reading["at"] if reading["live"] else None,
        "model": name.partition(":")[2],
    }


def _points_since(state: State, name: str, reading: Reading) -> float:
    """The points that local spend has used since a reading, at the rate of the last pair."""
    pair, since = state.account.pairs.get(name), state.ledger.plan_since
    if not pair or not (spent := since(reading["at"])):
        return 0
    paid = since(pair["since"]) - since(pair["until"])
    return pair["points"] * min(spent / paid, MAX_CARRY_PAIRS) if paid else 0


def _metered(ledger: Ledger, length: int, usd: float, now: float, pause_at: float | None) -> Window:
    spent, budget = ledger.machine_since(now - length), nanos(usd)
    percent = round(100 * spent / max(budget, 1), 6)
    resets_at = None
    if pause_at is not None and percent >= pause_at:
        excess = spent - round(budget * pause_at / 100)
        resets_at = ledger.machine_reaches(now - length, excess) + length
    return {"percent": percent, "resets_at": resets_at, "source": "metered", "at": now, "model": ""}
