"""The user's overrides: `allow`, `off`, `on` and `reload`."""

from __future__ import annotations

from orstrum.core import ceilings, detectors, spending, tool_ceilings
from orstrum.core.access import scope
from orstrum.core.ceilings import SESSION, SUBAGENT, TOOL
from orstrum.core.events import Note
from orstrum.core.model.text import dollars, plain
from orstrum.core.usage import pause
from orstrum.core.usage.pause import ENFORCE
from orstrum.errors import OrstrumError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from orstrum.core.model.policy import Policy
    from orstrum.core.state import State


def allow(policy: Policy, state: State, amount: int | None) -> Note:
    """Lift the latest stop or denial. `state.agent` is the agent that it was aimed at."""
    session = state.session
    latest = session.stopped or session.latest
    key, subject = (latest["key"], latest["subject"]) if latest else ("", "")
    if key not in (SESSION, SUBAGENT, TOOL) and amount is not None:
        return _raise_ceiling(policy, state, SESSION, "", amount)  # ahead of any stop
    if key in (SESSION, SUBAGENT, TOOL):
        note = _raise_ceiling(policy, state, key, subject, amount)
    else:
        note = Note("override", "allow", _lift(policy, state, key, subject), {"key": key})
    session.stopped = session.latest = None
    session.halted = {}
    return note


def _lift(policy: Policy, state: State, key: str, subject: str) -> str:
    session = state.session
    setting = "loop.block_ignored" if key.startswith("loop.") else key
    if subject == scope.BY_SYSTEM or setting in policy.watched_by_system():
        raise _set_by_system(setting, "allow")
    if key == ENFORCE:
        session.pause_waived = True
        did = "This pause is no longer enforced."
    elif key.startswith("scope."):
        session.in_scope.append(subject)
        did = f"The call that {key} denied is allowed for the rest of this session."
    elif key.startswith("loop."):
        detectors.lift_denial(state)
        did = "The loop denial is lifted."
    elif key == "policy":
        raise OrstrumError("Prompts are refused until the policy is fixed. See orstrum doctor.")
    else:
        raise OrstrumError("Nothing in this session is stopped or denied.")
    return did


def switch(policy: Policy, state: State, *, off: bool) -> Note:
    if off and (watched := policy.watched_by_system()):
        raise _set_by_system(", ".join(watched), "off")
    state.session.off = off
    if off:
        did = "Modes and detectors are off for this session. Ceilings and scope still hold."
    else:
        state.agent.told, state.agent.loops = None, {}
        did = "Modes and detectors are on for this session."
    return Note("override", "off" if off else "on", did)


def reload(before: Policy, after: Policy, state: State) -> Note:
    did = "The policy is unchanged." if before == after else "The edited policy now applies."
    if spending.raised(after, state.session):
        state.session.stopped = state.session.latest = None
        did += " The next prompt is judged by the new ceiling."
    newly_resuming = after.five_hour.resume and not before.five_hour.resume
    if newly_resuming and state.agent.told == "pause":
        # Only the end of a turn can start the wait, and that prompt must not count as stepping in.
        pause.forget(state)
        did += " If the agent has stopped already, send it one prompt to be woken from this pause."
    return Note("override", "reload", did)


def _raise_ceiling(policy: Policy, state: State, key: str, tool: str, amount: int | None) -> Note:
    session = state.session
    if amount is None:
        raise OrstrumError(f"{key} was reached, so say how many dollars to add: allow 5")
    if key != TOOL and spending.ceiling(policy, session, key) is None:
        raise OrstrumError(f"This session has no {key} to add to. Run allow without an amount.")
    room = _room_under_system(policy, state, key, tool)
    if room == 0:
        raise _set_by_system(key, "allow")
    amount = ceilings.capped(amount, room)
    name = f"{TOOL} {tool}" if key == TOOL else key
    session.extra_nanos[name] = session.extra_nanos.get(name, 0) + amount

    ceiling = None if key == TOOL else spending.ceiling(policy, session, key)
    result = f" for {plain(tool)}" if ceiling is None else f", which is now {dollars(ceiling)}"
    if amount == room:
        result += ", the most that the system's policy permits"
    did = f"Added {dollars(amount)} to {key}{result}. Send a prompt to go on."
    note = Note("override", "allow", did, {"key": key, "added": amount})
    note.ceiling = ceiling
    return note


def _room_under_system(policy: Policy, state: State, key: str, tool: str) -> int | None:
    """How far a ceiling can still be raised, or None if the system's policy sets no bound."""
    session = state.session
    if key == TOOL:
        agent = session.latest["agent"] if session.latest else ""
        whole = spending.agent_ceiling(policy, session, agent)
        bound = ceilings.tool_ceiling(policy.system.ceilings.tool_usd, tool, whole)
        allowance = tool_ceilings.allowance_of(policy, state, agent, tool)
        present = allowance["ceiling"] if allowance else None
    else:
        bound = ceilings.of_agents(policy.system, key)
        present = spending.ceiling(policy, session, key)
    return None if bound is None or present is None else bound - present


def _set_by_system(keys: str, command: str) -> OrstrumError:
    return OrstrumError(
        f"The system's policy sets {keys}, and {command} cannot loosen it. Ask this machine's"
        " administrator."
    )
