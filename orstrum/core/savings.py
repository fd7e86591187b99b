"""The savings that need no cooperation from the model: the policy's `conserve` section."""

from msgspec import Struct, field

from orstrum.core.model.audit import AuditEvent, AuditType
from orstrum.core.model.effort import Effort
from orstrum.core.model.policy import Conserve, Policy, Prices
from orstrum.core.model.request import Request
from orstrum.core.model.text import plain
from orstrum.core.model.verdict import Verdict
from orstrum.core.pricing import prices as pricing

# The host sizes a subagent's context for its own model, and a cheaper one may hold only 200,000.
MAX_MOVED_TOKENS = 170_000
MAIN_AGENT = ""
BEGIN = "Orstrum's savings begin"


class SessionSavings(Struct, omit_defaults=True):
    active: bool = False  # they have begun, and the user has been told
    # The agents whose mode calls for them. A subagent's own model or requests can set its mode.
    wanted_by: list[str] = field(default_factory=list)
    # The agents whose context has reached `compact_tokens`. One setting serves them all.
    large: list[str] = field(default_factory=list)


class AgentSavings(Struct, omit_defaults=True):
    met: bool = False  # it has asked to make a request
    model: str = ""  # the cheaper one that a subagent started on, and keeps for its cache's sake
    effort_capped: bool = False


def begin(rules: Conserve, session: SessionSavings, mode: str, verdict: Verdict) -> str | None:
    """Return what the user must be told, unless the savings already apply."""
    if session.active:
        return None
    session.active = True
    measures = []
    if rules.subagent_model:
        measures.append(f"new subagents start on {plain(rules.subagent_model)} if that is cheaper")
    if rules.effort:
        measures.append(f"effort is at most {rules.effort}")
    if rules.compact_tokens:
        measures.append(f"the context is compacted at about {rules.compact_tokens:,} tokens")
    text = f"{BEGIN} with {mode}: {', '.join(measures)}."
    verdict.audit.append(_for_audit("begun", text, "conserve"))
    return text


def note_need(session: SessionSavings, agent: str, *, is_wanted: bool) -> None:
    session.wanted_by = [each for each in session.wanted_by if each != agent]
    if is_wanted:
        session.wanted_by.append(agent)


def hold_for(session: SessionSavings, agent: str) -> bool:
    """The main agent's mode holds for its subagents too."""
    return agent in session.wanted_by or MAIN_AGENT in session.wanted_by


def lift(session: SessionSavings, verdict: Verdict) -> None:
    session.wanted_by = []
    if session.active:
        session.active = False
        session.large = []
        reason = "The savings are lifted, and your own settings apply again."
        verdict.audit.append(_for_audit("lifted", reason, "conserve"))


def choose_model(policy: Policy, agent: AgentSavings, own_model: str, verdict: Verdict) -> None:
    """Start a new subagent on `subagent_model`, if that is cheaper than its own."""
    wanted = policy.conserve.subagent_model
    if wanted and _is_cheaper(wanted, own_model, policy.prices):
        agent.model = wanted
        reason = f"A subagent was started on {plain(wanted)} in place of {plain(own_model)}."
        verdict.audit.append(_for_audit("subagent_model", reason, "conserve.subagent_model"))


def drop_dearer_model(agent: AgentSavings, own_model: str, prices: Prices) -> None:
    """The host may have moved the subagent to a still cheaper model, such as its fallback."""
    if agent.model and _is_cheaper(own_model, agent.model, prices):
        agent.model = ""


def keep_within_window(agent: AgentSavings, tokens: int, verdict: Verdict) -> None:
    if agent.model and tokens >= MAX_MOVED_TOKENS:
        reason = (
            f"A subagent went back to its own model, since its context of {tokens:,} tokens might"
            f" outgrow {plain(agent.model)}."
        )
        verdict.audit.append(_for_audit("own_model", reason, "conserve.subagent_model"))
        agent.model = ""


def cap_effort(
    cap: Effort | None, agent: AgentSavings, asked: Effort | None, verdict: Verdict
) -> None:
    was_capped = agent.effort_capped
    agent.effort_capped = False
    if cap and asked and cap < asked:
        agent.effort_capped = True
        verdict.effort = cap
        if not was_capped:
            reason = f"The host was asked for {cap} effort in place of {asked}."
            verdict.audit.append(_for_audit("effort", reason, "conserve.effort"))


def watch_context(
    limit: int | None, session: SessionSavings, agent: str, tokens: int, verdict: Verdict
) -> None:
    """Ask for a compaction only once one is due, which cannot put off the host's own."""
    if not limit or tokens < limit:
        forget_context(session, agent)
    elif agent not in session.large:
        session.large.append(agent)
        reason = f"The context had reached {tokens:,} tokens, so the host was asked to compact it."
        verdict.audit.append(_for_audit("compact_tokens", reason, "conserve.compact_tokens"))


def forget_context(session: SessionSavings, agent: str) -> None:
    session.large = [each for each in session.large if each != agent]


def begin_session(session: SessionSavings) -> None:
    """The subagents of an earlier process are gone, whether or not they were seen to end."""
    session.wanted_by = []
    session.large = [each for each in session.large if each == MAIN_AGENT]


def end_agent(session: SessionSavings, agent: str) -> None:
    note_need(session, agent, is_wanted=False)
    forget_context(session, agent)


def _is_cheaper(model: str, than: str, prices: Prices) -> bool:
    if not pricing.are_comparable(model, than, prices):
        return False
    return _usual_cost(model, prices) < _usual_cost(than, prices)


def _usual_cost(model: str, prices: Prices) -> int:
    request = Request(model, cache_read=40_000, cache_write=3_000, output=1_000)
    return pricing.cost(request, prices)


def _for_audit(decision: str, reason: str, key: str) -> AuditEvent:
    return AuditEvent(AuditType.SAVING, decision, reason, {"key": key})
