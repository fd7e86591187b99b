"""What a host can do, as far as a rule or a message depends on it."""

from collections.abc import Sequence

from msgspec import Struct


class Traits(Struct, frozen=True):
    name: str
    command: str = "orstrum"  # how a user runs an orstrum command from the prompt
    has_prompt: bool = True  # a person sends it prompts, and can resume a session that has ended
    sources: Sequence[str] = ()  # of usage readings
    agent_tools: Sequence[str] = ()  # the tools that start a subagent or continue one
    ending_tools: Sequence[str] = ()  # after these, a subagent has ended without a hook of its own
    # Everyday tools, which the launcher lets through if a scope cannot deny them.
    shell_tools: Sequence[str] = ()
    file_tools: Sequence[str] = ()
    own_folders: Sequence[str] = ()  # in its config directory, where it has the agent keep notes
    reports_refusals: bool = False  # a denied call is in its response's step
    start_lags: bool = False  # a session's first prompt can come before its start
    transcript_lags: bool = False  # a step can come before its response is on disk
    requests_after_stop: int = 0  # made before a stop takes hold
    polls_without_hooks: bool = False  # no hook follows a look at a command that still runs
    is_patient: bool = False  # it gives a hook ten minutes before a request goes ahead
    wakes: bool = False  # a paused session can be woken
    hides_subagents: bool = False  # what their hooks say does not reach the user
    hides_compaction: bool = False  # no hook says that a context has been compacted
    subagents_go_on: bool = False  # a subagent takes a stop for one failed call
    spend_per_turn: bool = False  # one sum when a turn ends, whoever spent it on what
    priced_brand: str = ""  # its own total guesses the price of any other brand's model
    unmetered: str = ""  # the kind of its sessions, if any, that shows no spend at all
    unstoppable: str = ""  # the kind of its agents, if any, that no hook can halt

    @property
    def stop_must_be_held(self) -> bool:
        """Whether an agent can go on after a stop, so that Orstrum must see all that it tries."""
        return bool(self.requests_after_stop) or self.subagents_go_on
