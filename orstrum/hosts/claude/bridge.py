"""What hooks/bridge.js passes on, and what it is answered.

The bridge holds each request for Orstrum. It also gives Claude Code's own figures: with its own
events, and to the command hooks in a variable that they inherit.
"""

import json
from collections.abc import Mapping

from orstrum.core.model.effort import Effort
from orstrum.core.model.event import (
    BeforeCall,
    BeforeRequest,
    CallFailed,
    Event,
    HostCost,
    Response,
    Step,
)
from orstrum.core.model.units import nanos
from orstrum.core.model.verdict import Verdict
from orstrum.core.model.window import Billing
from orstrum.hosts.claude import readings
from orstrum.hosts.common import anthropic, jsonl
from orstrum.hosts.common.fields import amount, epoch, name, table, tables, text
from orstrum.hosts.contract import Json

VARIABLE = "ORSTRUM_HOST_USAGE"
# Where the system's hooks run, this names them. The plugin's then leave each event to them.
SYSTEM_VARIABLE = "ORSTRUM_SYSTEM"
COMMAND = "command.run"
BEFORE_REQUEST = "turn.step"
RESPONSE = "turn.step.end"
NEW_TURN = "turn.begin"
CUT_TURN = "turn.cut"  # a turn has ended with a call, and not with an answer
EVENTS = (COMMAND, NEW_TURN, CUT_TURN, BEFORE_REQUEST, RESPONSE)

# Only whether these are set is looked at, never what they hold.
API_VARIABLES = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
CLOUD_VARIABLES = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
PLAN_SIGN_INS = ("claude.ai", "oauth-token")
SCHEDULED = "scheduled-trigger"
MACHINE_ORIGINS = (SCHEDULED, "peer", "peer-send-message", "auto-continuation", "plugin")
# Claude Code compacts this many tokens short of its window, and takes no window below the smallest.
COMPACTION_BUFFER = 33_000
SMALLEST_WINDOW = 100_000


def figures(payload: Json, variables: Mapping[str, str]) -> Json:
    if "figures" in payload:
        return table(payload["figures"])
    try:
        return table(json.loads(variables.get(VARIABLE, "{}")))
    except jsonl.UNREADABLE:
        return {}


def of_session(figures: Json, session: str) -> Json:
    """After /clear, and in a session that another one started, the figures are not its own."""
    return figures if figures.get("sessionId") == session else {}


def add_news(event: Event, figures: Json, variables: Mapping[str, str], now: float) -> None:
    """Add what the bridge has passed on, or failing that, what the variables show."""
    sign_in = text(figures.get("signIn"))
    event.billing = _billing(sign_in, variables)
    # Only a stored sign-in can be asked for its usage.
    if sign_in:
        is_stored = sign_in == "claude.ai"
    else:
        is_stored = event.billing != Billing.API and "CLAUDE_CODE_OAUTH_TOKEN" not in variables
    event.can_refresh = is_stored and bool(event.host_pid)

    figures = of_session(figures, event.session)
    event.gated = figures.get("gate") is True
    event.can_alert = event.name in (BEFORE_REQUEST, CUT_TURN)
    if at := epoch(figures.get("respondedAt")):
        headers = table(figures.get("limitHeaders"))
        event.reports = [readings.from_bridge(figures.get("rateLimits"), headers, min(at, now))]
    if not event.agent:
        # Within a turn, a command or a skill may have chosen another model than the session's.
        if not isinstance(event.kind, BeforeRequest | Response | BeforeCall | CallFailed | Step):
            event.model = event.model or name(figures.get("model"))
        context = table(figures.get("context"))
        event.context_tokens = int(amount(context.get("tokens")))
        event.context_is_fresh = "window" in context and "tokens" not in context
    if "cost" in figures:
        agents = {
            name(a.get("id")): nanos(amount(a.get("usd"))) for a in tables(figures.get("agents"))
        }
        event.host_cost = HostCost(nanos(amount(table(figures.get("cost")).get("usd"))), agents)


def is_machine_prompt(figures: Json) -> bool:
    return figures.get("promptOrigin") in MACHINE_ORIGINS


def is_scheduled_prompt(figures: Json) -> bool:
    return figures.get("promptOrigin") == SCHEDULED


def earlier_sessions(payload: Json) -> list[str]:
    sessions = payload.get("earlier_sessions")
    return [name(each) for each in sessions] if isinstance(sessions, list) else []


def request(payload: Json) -> BeforeRequest:
    return BeforeRequest(
        effort=Effort.named(payload.get("effort")),
        early=payload.get("early") is True,
        id=name(payload.get("request_id")),
    )


def response(payload: Json) -> Response:
    usage = table(payload.get("usage"))
    if not usage:
        return Response(None, given_up=name(payload.get("given_up")))
    return Response(anthropic.requests(name(usage.get("model")), anthropic.usage_of(usage))[0])


def reply(event: Event, verdict: Verdict) -> Json:
    if event.name == COMMAND:
        fence = "`" * 8  # the text is rendered as Markdown, and holds names that are not ours
        body = verdict.reason.replace(fence, " ".join(fence))
        return {"text": f"\n{fence}text\n{body}\n{fence}", "exitCode": verdict.exit_code}
    alert = {"notify": verdict.alert} if verdict.alert else {}
    if verdict.action:
        return {"stopReason": verdict.reason, **alert}
    return {"wait": True} if verdict.wait else _savings(verdict) | alert


def _savings(verdict: Verdict) -> Json:
    window = None
    if verdict.compact_tokens:
        window = max(SMALLEST_WINDOW, verdict.compact_tokens + COMPACTION_BUFFER)
    settings = {"model": verdict.model, "effort": verdict.effort, "compactWindow": window}
    return {name: value for name, value in settings.items() if value}


def _billing(sign_in: str, variables: Mapping[str, str]) -> Billing:
    if sign_in:
        return Billing.PLAN if sign_in in PLAN_SIGN_INS else Billing.API
    has_key = any(variable in variables for variable in API_VARIABLES)
    in_cloud = any(variables.get(each, "").lower() in ("1", "true") for each in CLOUD_VARIABLES)
    return Billing.API if has_key or in_cloud else Billing.UNKNOWN
