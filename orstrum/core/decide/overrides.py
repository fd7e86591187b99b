"""The user's overrides: `allow`, `off`, `on` and `reload`."""

from collections.abc import Iterator

from orstrum.core import detectors, lifecycle, stops
from orstrum.core.access import scope
from orstrum.core.ceilings import allowances, check, host_cost, team, tools
from orstrum.core.decide import questions
from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.ceiling import Allowance, Ceiling, CeilingKey, ScopeKind
from orstrum.core.model.policy import Policy
from orstrum.core.model.text import plain
from orstrum.core.model.verdict import Block
from orstrum.core.model.window import Mode
from orstrum.core.savings import SessionSavings
from orstrum.core.state import State
from orstrum.core.usage import announce, pause
from orstrum.errors import OrstrumError


def allow(state: State, amount: int | None) -> AuditEvent:
    """Lift the latest stop or denial. `state` is that of the agent at which it was aimed."""
    block = state.session.stops.current or state.session.stops.latest
    if block and block.allowance:
        if amount is None and not block.allowance.key.is_team:
            unit = "points" if block.allowance.key.in_points else "dollars"
            raise OrstrumError(f"{block.key} was reached, so say how many {unit} to add: allow 5")
        done = _raise(state, _ceiling_behind(state, block, block.allowance), amount or 0)
    elif amount is not None:
        return _raise(state, _tightest_ceiling(state), amount)  # ahead of any stop
    elif block:
        done = AuditEvent(AuditType.OVERRIDE, "allow", _lift(state, block), {"key": block.key})
    else:
        raise OrstrumError("Nothing in this session is stopped or denied.")
    stops.forget(state.session.stops)
    return done


def switch(state: State, *, off: bool) -> AuditEvent:
    if off and (watched := state.policy.watched_by_system()):
        raise _set_by_system(", ".join(watched), "off")
    lifecycle.switch(state.session.life, off=off)
    if off:
        did = "Modes and detectors are off for this session. Ceilings and scope still hold."
        return AuditEvent(AuditType.OVERRIDE, "off", did)
    announce.forget_mode(state.usage)
    detectors.hear_user(state.watch)
    return AuditEvent(AuditType.OVERRIDE, "on", "Modes and detectors are on for this session.")


def adopt_policy(state: State, before: Policy) -> None:
    """The session has been pinned anew, from `before` to `state.policy`."""
    if state.policy.watched_by_system():  # the system's policy may be newer than the `off`
        lifecycle.switch(state.session.life, off=False)
    if before.prices != state.policy.prices:
        host_cost.forget_prices(state.session.spend)
    if state.policy.conserve.is_set and before.conserve != state.policy.conserve:
        state.session.savings = SessionSavings()  # they begin anew, and the user is told how


def reload(state: State, before: Policy) -> AuditEvent:
    after = state.policy
    did = "The policy is unchanged." if before == after else "The edited policy now applies."
    did += "".join(_what_allow_has_added(state))
    stop = state.session.stops.current
    is_at_ceiling = stop and stop.allowance  # a stop in a pause ends with the next prompt
    if is_at_ceiling and questions.stop_is_over(state):
        stops.forget(state.session.stops)
        did += " The next prompt is judged by the new ceiling."
    newly_resuming = after.five_hour.resume and not before.five_hour.resume
    if newly_resuming and state.agent.usage.told == Mode.PAUSE:
        # Only the end of a turn can start the wait, and that prompt must not count as stepping in.
        pause.forget(state.usage)
        did += " If the agent has stopped already, send it one prompt to be woken from this pause."
    return AuditEvent(AuditType.OVERRIDE, "reload", did)


def _what_allow_has_added(state: State) -> Iterator[str]:
    for ceiling in allowances.ceilings(state.spender):
        if added := allowances.limit(state.spender, ceiling) - ceiling.nanos:
            amount = ceiling.key.amount
            yield f" {ceiling.key} is {amount(ceiling.nanos)}, plus {amount(added)} from allow."


def _lift(state: State, block: Block) -> str:
    key = block.key
    setting = "loop.block_ignored" if key.startswith("loop.") else key
    if block.subject == scope.BY_SYSTEM or setting in state.policy.watched_by_system():
        raise _set_by_system(setting, "allow")
    if key == pause.ENFORCE:
        pause.waive(state.usage)
        return "This pause is no longer enforced."
    if key.startswith("scope."):
        scope.let_in(state.session.scope, block.subject)
        return f"The call that {key} denied is allowed for the rest of this session."
    if key.startswith("loop."):
        detectors.lift_denial(state.watch)
        return "The loop denial is lifted."
    if key == "policy":
        raise OrstrumError("Prompts are refused until the policy is fixed. See orstrum doctor.")
    raise OrstrumError("Nothing in this session is stopped or denied.")


def _ceiling_behind(state: State, block: Block, stopped_at: Allowance) -> Ceiling:
    if block.key == CeilingKey.TOOL:
        ceiling = tools.ceiling_of(state.spender, block.subject)
    else:
        ceiling = allowances.find_stated(state.spender, *stopped_at.identity)
    if ceiling is None:
        raise OrstrumError(f"This session no longer has {block.key}. Send a prompt to go on.")
    return ceiling


def _tightest_ceiling(state: State) -> Ceiling:
    standing = [each for each in questions.next_request(state) if each.key.stops_session]
    tightest = min(standing, key=lambda each: each.nanos_left, default=None)
    ceiling = tightest and allowances.find(state.spender, *tightest.identity)
    if not ceiling:
        raise OrstrumError(
            f"This session has no {CeilingKey.SESSION} to add to. Run allow without an amount."
        )
    return ceiling


def _raise(state: State, ceiling: Ceiling, amount: int) -> AuditEvent:
    if ceiling.key.is_team:
        raise OrstrumError(team.whom_to_ask(state.spender))
    if _has_ended_with_program(state, ceiling):
        raise OrstrumError(
            "That program has ended, and its next run counts from zero. To give it more, raise"
            f" {ceiling.key} in the policy."
        )
    before = allowances.limit(state.spender, ceiling)
    if ceiling.at_most is not None:
        amount = min(amount, ceiling.at_most - before)
    if amount <= 0:
        raise _set_by_system(ceiling.key, "allow")
    state.book.raise_by(ceiling, amount)
    limit = before + amount

    did = f"Added {ceiling.key.amount(amount)} to {ceiling.key}"
    if ceiling.key == CeilingKey.TOOL:
        did += f" for {plain(ceiling.scope.name)}"
    else:
        did += f", which is now {ceiling.key.amount(limit)}"
    if ceiling.period:
        whose = "this account" if ceiling.key == CeilingKey.OVERAGE else "all sessions"
        whose += " of this project" if ceiling.key.is_of_project else ""
        did += f" for {whose} until the {ceiling.period.kind} ends"
    if limit == ceiling.at_most:
        did += ", the most that the system's policy permits"
    inputs = {"key": ceiling.key, "added": amount}
    reason = f"{did}. {_how_to_go_on(state, ceiling)}" if state.host.has_prompt else f"{did}."
    in_money = None if ceiling.key.in_points else limit
    return AuditEvent(AuditType.OVERRIDE, "allow", reason, inputs, ceiling=in_money)


def _how_to_go_on(state: State, ceiling: Ceiling) -> str:
    has_ended = state.session.life.ended
    if has_ended and ceiling.scope.kind == ScopeKind.RUN:
        return "A session that you resume outside the run is not held to that."
    for each in questions.next_request(state):
        if each.key.stops_session and not each.may_fit_later():
            return f"The next request still does not fit under {each.key}: {check.figures(each)}."
    return "Resume the session to go on." if has_ended else "Send a prompt to go on."


def _has_ended_with_program(state: State, ceiling: Ceiling) -> bool:
    is_own = ceiling.scope.owner == state.session_id
    return is_own and bool(state.session.life.ended) and not state.host.has_prompt


def _set_by_system(keys: str, command: str) -> OrstrumError:
    return OrstrumError(
        f"The system's policy sets {keys}, and {command} cannot loosen it. Ask this machine's"
        " administrator."
    )
