"""Claude Code's status line: keep its sample, and print the mode in a few words."""

import time

from orstrum import colours
from orstrum.core import lifecycle
from orstrum.core.decide import questions
from orstrum.core.model.text import dollars
from orstrum.core.model.units import nanos
from orstrum.core.model.window import Billing, Mode
from orstrum.core.pricing import prices as pricing
from orstrum.core.state import State
from orstrum.core.usage import line
from orstrum.core.usage.readings import is_news
from orstrum.engine import live, loading
from orstrum.engine.visit import Visit
from orstrum.errors import OrstrumError
from orstrum.hosts.claude import events, prompt_cache
from orstrum.hosts.common import stdin
from orstrum.store import sessions

BOLD = 1
NOTICEABLE_REWRITE = nanos(0.25)


def render(visit: Visit, data: bytes) -> bytes:
    try:
        payload = stdin.parse_payload(data)
    except OrstrumError as error:  # answered here, so that the server can answer `doctor`'s probe
        return f"Orstrum: {error}\n".encode()
    event = events.parse_status_line(payload, visit.caller, time.time())
    report = event.reports[0]
    with visit.connect() as db:
        record = sessions.load(db, event.session)
        # Most calls are redraws, which need neither the write lock nor the disk.
        if record is None or is_news(record.state.usage, report):
            live.handle(visit, event)
            record = loading.require(db, event.session)
        state = loading.for_event(db, record, event, visit.caller, time.time()).state
        lifecycle.take_model(state.agent.life, event.model)
        decision = questions.mode(state)
        headline = _headline(state, decision.mode)

    session = record.state
    if not visit.caller.get("NO_COLOR"):
        headline = _coloured(headline)
    # Not every API key shows in a variable, so the windows wait for a sign of a plan.
    has_plan = session.usage.billing == Billing.PLAN
    if session.usage.billing == Billing.UNKNOWN:
        has_plan = bool(payload.get("rate_limits"))
    fields = [headline, *line.window_fields(decision, with_unknown=has_plan)]
    if decision.ceiling:
        fields.append(line.ceiling_field(decision.ceiling, unmetered=session.spend.unmetered))
    if decision.mode == Mode.PAUSE:
        fields.append(f"reopens {line.reopening(decision, state.now, event.zone)}")
    if rewrite := prompt_cache.rewrite(payload, event.model, state.now):
        cost = pricing.cost(rewrite, state.policy.prices)
        if cost >= NOTICEABLE_REWRITE:
            fields.append(f"cache expired, next prompt {dollars(cost)}")
    return f"{' · '.join(fields)}\n".encode(errors="replace")


def _headline(state: State, mode: Mode) -> str:
    if state.session.stops.current and not questions.stop_is_over(state):
        return "stopped"
    return "off" if state.session.life.off else mode


def _coloured(word: str) -> str:
    code = colours.ANSI[colours.MODES[word]] if word in colours.MODES else BOLD
    return f"\x1b[{code}m{word}\x1b[0m"
