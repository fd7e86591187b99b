"""What a host tells Orstrum, in no host's words."""

from collections.abc import Mapping, Sequence
from datetime import timezone, tzinfo

from msgspec import Struct
from msgspec.structs import replace

from orstrum.core.model.call import Call
from orstrum.core.model.effort import Effort
from orstrum.core.model.enums import StrEnum
from orstrum.core.model.request import Request
from orstrum.core.model.reservation import Ask, Claim
from orstrum.core.model.team import TeamCall
from orstrum.core.model.traits import Traits
from orstrum.core.model.window import Billing, UsageReport


class Origin(StrEnum):
    STARTUP = "startup"
    RESUME = "resume"
    CLEAR = "clear"
    FORK = "fork"
    COMPACT = "compact"


class Start(Struct, frozen=True):
    """A session starts or resumes, or has been cleared, forked or compacted."""

    origin: Origin = Origin.STARTUP
    cache_warm: bool = False  # the history that the session carries is still cached
    is_open_elsewhere: bool = False  # another process may be at work in the session


class Prompt(Struct, frozen=True):
    """A prompt or a notification is about to reach the model."""

    text: str = ""  # the rules may read it, and must never store it
    by_user: bool = False
    command: str = ""  # its words after `orstrum`, if it may be a command
    by_host: bool = False  # the host has started another turn by itself, for a goal or autopilot
    is_scheduled: bool = False  # the user has asked for it to come again and again
    after_reset: bool = False  # the host goes on by itself with a turn that the provider refused
    task: str = ""  # the background task whose end the prompt announces
    task_output: str = ""  # the file that holds that task's output


class Command(Struct, frozen=True):
    """The user has typed an orstrum command at the prompt."""

    arguments: str


class BeforeRequest(Struct, frozen=True):
    """An agent is about to make a model request, and the host waits for Orstrum's answer."""

    may_wait: bool = True  # false once the host cannot be held any longer
    effort: Effort | None = None  # what the request would ask for
    ask: Ask | None = None  # a Guard says itself what its call needs
    team_call: TeamCall = TeamCall.NOT_MADE
    early: bool = False  # the host has not asked yet, and may not make this request after all
    id: str = ""  # by which the host can give this request up while it waits
    by_hook: bool = False  # a command hook asks in the gate's place, and only once


class Response(Struct, frozen=True):
    """The request that `BeforeRequest` allowed is over."""

    usage: Request | None  # None where it failed or was interrupted
    claim: Claim | None = None  # a Guard names the hold that ends, and states its spend as news
    given_up: str = ""  # the id of a request that was interrupted, perhaps before its answer


class BeforeCall(Struct, frozen=True):
    """One call is about to run."""

    call: Call | None  # None where the host only asks whether a stop holds


class CallFailed(Struct, frozen=True):
    """One call has failed, on a host whose steps do not say so."""

    call: Call


class Step(Struct, frozen=True):
    """The calls of one response have run, and the next request is about to be made."""

    calls: Sequence[Call]


class AgentStart(Struct, frozen=True):
    is_fork: bool = False  # it begins with a copy of the main agent's conversation


class AgentEnd(Struct, frozen=True):
    pass


class TurnEnd(Struct, frozen=True):
    continues: bool = False  # another hook, or a goal, will keep the agent working
    rate_limited: bool = False  # the provider's refusal ended the turn
    running: Sequence[str] | None = None  # the subagents at work, where the host lists them
    has_goal: bool = False  # so the agent is sure to go on, whereas a hook may let it rest


class End(Struct, frozen=True):
    killed: bool = False  # the host's process is gone without a word
    cleared: bool = False  # the process, and its subagents, go on in a new session


class Sample(Struct, frozen=True):
    """Only news of usage or spend."""

    turn_cut: bool = False  # a turn has ended with a call, so no `TurnEnd` will come


class Wake(Struct, frozen=True):
    """A wait for the five-hour window is over."""

    at_rest: bool = False  # the turn had ended, so the user will not see the reply
    after_refusal: bool = False  # the provider's refusal had ended it


Kind = (
    Start
    | Prompt
    | Command
    | BeforeRequest
    | Response
    | BeforeCall
    | CallFailed
    | Step
    | AgentStart
    | AgentEnd
    | TurnEnd
    | End
    | Sample
    | Wake
)


class HostCost(Struct, frozen=True):
    """The host's own running totals, which include requests that no transcript holds."""

    nanos: int
    agent_nanos: Mapping[str, int]


class Event(Struct):
    """What has happened (`kind`), to whom, and the news that the host sent along with it."""

    host: Traits
    name: str  # the host's name for the event
    kind: Kind
    session: str
    agent: str = ""  # empty for the main agent
    earlier_sessions: Sequence[str] = ()  # of a subagent that has outlived a clear
    account: str = ""  # the host's config directory; readings are shared within one
    directory: str = ""  # where the session started
    cwd: str = ""
    zone: tzinfo = timezone.utc
    host_pid: int = 0
    attended: bool | None = None  # whether a person can type into the host, if it says so
    gated: bool = False  # the host sends `BeforeRequest` and `Response` for every request
    lingering: bool = False  # the hook's variables may be left over in a host's shared process
    can_message: bool = True  # false where the reply can refuse, and can say nothing else
    can_alert: bool = False  # the reply can raise the host's own notification
    can_refresh: bool = False  # the host's own program can be asked for this account's usage
    transcript: str = ""  # the file that holds this agent's requests
    # A lagging transcript has caught up with this event once one of its lines has all these texts.
    marks: Sequence[str] = ()
    marks_follow: str = ""  # where earlier lines have them too: only after the last of this text

    model: str = ""
    billing: Billing = Billing.UNKNOWN
    context_tokens: int = 0
    context_is_fresh: bool = False  # the host says that the conversation holds no response
    reports: Sequence[UsageReport] = ()
    requests: Sequence[Request] = ()  # spend that the event itself states
    host_cost: HostCost | None = None
    missed: Sequence[Call] = ()  # earlier calls that failed, for which the host sent no event
    unmeasured: str = ""  # why this session's spend can never be seen, and what the user can do
    notice: str = ""  # for the user, about the set-up

    @property
    def calls(self) -> Sequence[Call]:
        match self.kind:
            case Step(calls):
                return calls
            case BeforeCall(call) | CallFailed(call) if call:
                return [call]
        return ()

    @property
    def by_user(self) -> bool:
        """Whether a person has just spoken to the main agent."""
        return isinstance(self.kind, Prompt) and self.kind.by_user and not self.agent

    @property
    def origin(self) -> Origin | None:
        return self.kind.origin if isinstance(self.kind, Start) else None

    def again(self, kind: Kind) -> "Event":
        """Another event of the same agent, without the news that this one has brought."""
        return replace(
            self, kind=kind, marks=(), reports=(), requests=(), missed=(), host_cost=None
        )

    @property
    def is_guards_ask(self) -> bool:
        return isinstance(self.kind, BeforeRequest) and self.kind.ask is not None

    @property
    def will_ask_again(self) -> bool:
        """Whether the caller repeats its request when it is told to wait, as a gate does."""
        return self.gated and not (isinstance(self.kind, BeforeRequest) and self.kind.by_hook)

    def asking_again(self, **changes: object) -> "Event":
        """The request that this event has asked for, once more after a wait."""
        request = self.kind if isinstance(self.kind, BeforeRequest) else BeforeRequest()
        return self.again(replace(request, **changes))
