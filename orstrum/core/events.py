"""What a host tells Orstrum, and what Orstrum answers, in no host's words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal

from orstrum.core.model.call import Call, Finding
from orstrum.core.model.request import Request
from orstrum.core.shapes import Reading

EventKind = Literal[
    "start",  # a session starts, resumes, is cleared, forked or compacted
    "prompt",  # a prompt or a notification is about to reach the model
    "gate",  # one call is about to run; with none, the host only asks whether a stop holds
    "spawn",  # a script is about to start a subagent, which `calls` describes
    "failure",  # one call failed, on a host whose steps do not say so
    "step",  # calls have run, and the next request is about to be made
    "agent_start",
    "agent_end",
    "turn_end",
    "end",
    "sample",  # only news of usage
    "wake",  # a wait for the five-hour window is over
    "command",  # the user ran an orstrum command from the prompt
]


class Traits:
    """What a host can do, as far as a rule or a message depends on it."""

    def __init__(
        self,
        name: str,
        *,
        command: str = "orstrum",
        sources: Sequence[str] = (),
        agent_tools: Sequence[str] = (),
        reports_refusals: bool = False,
        transcript_lags: bool = False,
        requests_after_stop: int = 0,
        wakes: bool = False,
        hides_subagents: bool = False,
        spend_per_turn: bool = False,
        unmetered: str = "",
        unstoppable: str = "",
    ) -> None:
        self.name = name
        self.command = command  # how a user runs an orstrum command from the prompt
        self.sources = sources  # of usage samples
        self.agent_tools = agent_tools  # the tools that start a subagent or continue one
        self.reports_refusals = reports_refusals  # a denied call is in its response's step
        self.transcript_lags = transcript_lags  # a step can come before its response is on disk
        self.requests_after_stop = requests_after_stop  # made before a stop takes hold
        self.wakes = wakes  # a paused session can be woken
        self.hides_subagents = hides_subagents  # what their hooks say does not reach the user
        self.spend_per_turn = spend_per_turn  # one sum when a turn ends, whoever spent it on what
        self.unmetered = unmetered  # the kind of its sessions, if any, that shows no spend at all
        self.unstoppable = unstoppable  # the kind of its agents, if any, that no hook can halt


class Report:
    """The usage windows that one source shows, by name: "five_hour", "week" or "week:<model>".

    A source repeats itself until the next response, so a report is news only when its `stamp`
    differs from that source's last. `dated` is false where the readings' times are only a guess.
    """

    dated = True
    refusal = False  # the provider turned a request down, so the window is full beyond doubt

    def __init__(self, source: str, stamp: str, readings: dict[str, Reading]) -> None:
        self.source = source
        self.stamp = stamp
        self.readings = readings


class Meter:
    """The host's own running cost figures, which can be ahead of its transcripts."""

    __slots__ = ("nanos", "agent_nanos", "responses", "latest")

    def __init__(self, nanos: int) -> None:
        self.nanos = nanos
        self.agent_nanos: dict[str, int] = {}
        self.responses: dict[str, int] = {}  # how many each agent has received
        self.latest: Request | None = None  # the last one of the event's agent


class Event:
    agent = ""  # empty for the main agent
    account = ""  # the host's config directory: samples are shared within one, and no further
    directory = ""  # where the session started
    cwd = ""
    model = ""
    billing = ""  # "plan" or "api", where the host shows which
    transcript = ""  # the file that holds this agent's requests
    marker = ""  # text that a lagging transcript holds once it has caught up with this event
    host_pid = 0
    can_refresh = False  # the host's own program can be asked for this account's usage
    origin = ""  # of a start: "startup" or "new", "resume", "clear", "fork" or "compact"
    by_user = False  # a person sent this prompt
    prompt = ""  # its text, which the rules may read and must never store
    task = ""  # the background task whose end this prompt announces
    task_output = ""  # the file that holds that task's output
    unseen = False  # its reply reaches the agent, but not the user
    prolonged = False  # work goes on without the user: another hook, a goal or autopilot says so
    unmeasured = ""  # why this session's spend can never be seen, and what the user can do
    lingering = False  # the hook's variables may be left over in a host's shared process
    rate_limited = False  # the provider's refusal ended this turn
    arguments = ""  # of a command, or of a prompt that may be one
    deaf = False  # the reply can refuse, but can tell neither agent nor user anything
    notice = ""  # for the user, about the set-up
    context_tokens = 0
    calls: Sequence[Call] = ()
    missed: Sequence[Call] = ()  # earlier calls that failed, for which the host sent no event
    reports: Sequence[Report] = ()
    requests: Sequence[Request] = ()  # spend that the event itself states
    meter: Meter | None = None
    running: Sequence[str] | None = None  # the subagents at work, where the host lists them

    def __init__(self, host: Traits, name: str, kind: EventKind, session: str) -> None:
        self.host = host
        self.name = name  # the host's name for the event
        self.kind = kind
        self.session = session


class Note:
    """One audit event, before the store numbers, pins and chains it."""

    session = ""
    agent = ""
    measured_at: float | None = None
    cost: int | None = None
    total: int | None = None
    ceiling: int | None = None

    def __init__(
        self, type: str, decision: str, reason: str, inputs: Mapping[str, object] | None = None
    ) -> None:
        self.type = type
        self.decision = decision
        self.reason = reason
        self.inputs = inputs or {}


NOTE_TYPES = {"warn": "warning", "ask": "denial", "deny": "denial", "stop": "stop"}


class Verdict:
    """With no `action`, work goes on. A "stop" refuses a prompt, or ends a turn and its call."""

    action = ""
    reason = ""
    exit_code = 0  # of a command
    defied = False  # a call has run in spite of this stop
    wait = False  # hold this hook until the five-hour window reopens

    def __init__(self) -> None:
        self.for_agent: list[str] = []
        self.for_user: list[str] = []
        self.findings: list[Finding] = []
        self.notes: list[Note] = []

    def add(self, finding: Finding) -> Note:
        self.findings.append(finding)
        text = finding.text if finding.text.startswith("Orstrum") else f"Orstrum: {finding.text}"
        if finding.action == "warn":
            self.for_agent.append(text)
            self.for_user.append(text)
        else:
            self.action, self.reason = finding.action, text
        inputs = {"kind": finding.kind, "key": finding.key, **finding.figures}
        self.notes.append(Note(NOTE_TYPES[finding.action], finding.action, finding.reason, inputs))
        return self.notes[-1]
