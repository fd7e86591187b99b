"""When a session began and ended, and what its agents are."""

from msgspec import Struct, field

from orstrum.core.model.event import (
    AgentEnd,
    BeforeCall,
    BeforeRequest,
    Event,
    Origin,
    Prompt,
    Step,
    TurnEnd,
)

MAX_PROCESSES = 3  # one that was killed may never be seen to end


class SessionLife(Struct, omit_defaults=True):
    started_at: float = 0
    forked_at: float = 0  # requests before this are the original's
    processes: list[int] = field(default_factory=list)  # of the host, that have the session open
    ended: bool = False
    taken_for_killed: int | None = None  # the process that was last closed without its own word
    gated: bool = False  # its host holds each request for Orstrum
    behind_gate: dict[str, int] = field(default_factory=dict)  # the host's process, by agent
    zone: str | None = None  # its host's TZ variable, if that is set
    prompts: int = 0  # how often the user has spoken
    off: bool = False  # the user has suspended its modes and detectors


class AgentLife(Struct, omit_defaults=True):
    model: str = ""
    steps: int = 0


def meet(life: SessionLife, origin: Origin | None, now: float) -> None:
    life.started_at = life.started_at or now
    if now < life.forked_at:
        life.forked_at = 0  # the clock was set back, so time no longer tells copies from new spend
    if origin == Origin.FORK:
        life.forked_at = now


def is_overtaken(life: SessionLife, start: Event) -> bool:
    """Whether a prompt has opened the session in this process, ahead of its start."""
    is_open = start.host_pid in life.processes
    return start.host.start_lags and is_open and start.origin != Origin.COMPACT


def has_gate(life: SessionLife, event: Event) -> bool:
    """The status line's events never say that their session has a request gate."""
    return event.gated or life.gated


def follow_gate(life: SessionLife, event: Event) -> None:
    """Note a request that the gate has held, until the hooks around its response are over."""
    if event.gated and isinstance(event.kind, BeforeRequest):
        life.gated = True
        life.behind_gate[event.agent] = event.host_pid
    elif isinstance(event.kind, Prompt | Step | TurnEnd | AgentEnd):
        life.behind_gate.pop(event.agent, None)


def is_behind_gate(life: SessionLife, event: Event) -> bool:
    """Hooks that are installed for the whole system cannot see the gate in their own process.

    The gate can go at any moment, with its plugin, so it is trusted for one response at a time.
    """
    follows_response = isinstance(event.kind, BeforeCall | Step | TurnEnd | AgentEnd)
    return follows_response and life.behind_gate.get(event.agent) == event.host_pid


def other_processes(life: SessionLife, event: Event) -> list[int]:
    """Those that have opened the session, besides the event's own. Some may have been killed."""
    return [pid for pid in life.processes if pid and pid != event.host_pid]


def open_in(life: SessionLife, event: Event) -> None:
    others = [pid for pid in life.processes[-MAX_PROCESSES:] if pid != event.host_pid]
    life.processes = [*others, event.host_pid]
    life.gated = event.gated
    life.ended = False
    life.taken_for_killed = None


def close_in(life: SessionLife, host_pid: int, *, killed: bool) -> None:
    """A session can be open in two terminals, and has not ended until it has in both."""
    life.processes = [pid for pid in life.processes if pid != host_pid]
    life.ended = not life.processes
    life.taken_for_killed = host_pid if killed else None


def reopen_if_at_work(life: SessionLife, event: Event) -> None:
    """Containers that share a state directory cannot see each other's processes."""
    is_work = isinstance(event.kind, BeforeCall | BeforeRequest | Step)
    if is_work and event.host_pid == life.taken_for_killed:
        life.processes.append(event.host_pid)
        life.ended = False
        life.taken_for_killed = None


def hear_user(life: SessionLife) -> None:
    life.prompts += 1


def switch(life: SessionLife, *, off: bool) -> None:
    life.off = off


def count_step(agent: AgentLife) -> None:
    agent.steps += 1


def take_model(agent: AgentLife, model: str) -> bool:
    """Note the agent's model, and say whether it has left another for it."""
    switched = bool(model and agent.model and model != agent.model)
    agent.model = model or agent.model
    return switched
