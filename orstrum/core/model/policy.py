"""The policy: each key with what it accepts, its default, its meaning and its layering rule.

A new key needs one field here. `model_dump(mode="json")` gives the form that people write.
"""

from typing import Annotated, Any

from pydantic import Field, field_serializer

from orstrum.core.model import policy_values as values
from orstrum.core.model.policy_keys import Repository, Rule, Section, Tighter
from orstrum.core.model.policy_limits import AllowedPaths, AllowedTools, ModelPrice, ToolCeiling

LOWER = Rule(Tighter.LOWER)
ON = Rule(Tighter.ON)
CEILING = Rule(Tighter.LOWER, limit=True)
STACKED_LIMIT = Rule(Tighter.BOTH, limit=True)
# The sections that `off` suspends.
MODES_AND_DETECTORS = ("week", "five_hour", "conserve", "budget", "loop", "tampering", "bloat")


class Week(Section):
    """When the weekly allowance changes the mode."""

    conserve_at: Annotated[values.Percent, LOWER] = 50
    """Percent of the week's allowance at which conserve begins."""
    wrap_up_at: Annotated[values.Percent, LOWER] = 80
    """Percent of the week's allowance at which wrap_up begins."""
    wrap_up_min_hours_to_reset: Annotated[values.Number, LOWER] = 24
    """No wrap_up within this many hours of the reset."""
    pace: Annotated[bool, Rule(Tighter.NEITHER, upholds=("week.conserve_at",))] = False
    """Conserve while use runs ahead of the calendar, instead of at conserve_at."""


class FiveHour(Section):
    """When the 5-hour window pauses the work."""

    pause_at: Annotated[values.PausePercent, LOWER] = 90
    """Percent of the 5-hour window at which pause begins."""
    enforce: Annotated[bool, ON] = False
    """End the turn of an agent still working five steps into a measured pause."""
    resume: Annotated[bool, Rule(Tighter.NEITHER)] = False
    """Wake a session that stopped in pause, or at overage.stop_usd, when the window resets."""
    free_at: Annotated[values.TimeOfDay, Rule(Tighter.NEITHER)] = None
    """A local time such as "07:00": resume opens no window that would still be open then."""


class Overage(Section):
    """Paid use beyond the plan's limits. A repository's policy cannot loosen it."""

    stop_usd: Annotated[values.DollarsOrOff, Rule(Tighter.LOWER, Repository.MAY_ONLY_TIGHTEN)] = 1
    """Dollars of paid overage after which the account stops until the reset; null never stops."""


class Conserve(Section):
    """Savings that apply in every mode but normal, with no need for the model's cooperation."""

    subagent_model: Annotated[values.ModelOrOff, Rule(Tighter.NEITHER)] = None
    """The model that new subagents start on, if it is cheaper than their own."""
    effort: Annotated[values.EffortOrOff, LOWER] = None
    """The most effort that a request may ask for."""
    compact_tokens: Annotated[values.TokensOrOff, LOWER] = None
    """Compact the context at about this many tokens."""

    @property
    def is_set(self) -> bool:
        return bool(self.subagent_model or self.effort or self.compact_tokens)


class Loop(Section):
    """When repetition counts as a loop."""

    failing_edits: Annotated[values.Count, LOWER] = 3
    """Failed edits or fruitless fixes in a row before a warning."""
    repeated_errors: Annotated[values.Count, LOWER] = 3
    """Repeats of one error or one result before a warning."""
    block_ignored: Annotated[bool, ON] = True
    """Deny the repeated call when the agent ignores a loop warning."""


class Tampering(Section):
    """The watch over tests and checks."""

    enabled: Annotated[bool, ON] = True
    """Warn when a test or check is weakened, or a commit hook is bypassed."""


class Bloat(Section):
    """When a context or an output counts as too large."""

    context_tokens: Annotated[values.Size, LOWER] = 400_000
    """Warn when the context passes this many tokens."""
    tool_output_kb: Annotated[values.Size, LOWER] = 1024
    """Warn when one tool's output passes this many kilobytes."""


class Usage(Section):
    """How plan usage is refreshed. A repository's policy cannot set it."""

    refresh_minutes: Annotated[values.Number, Rule(Tighter.NEITHER, Repository.MAY_NOT_SET)] = 15
    """Minutes between asking the host for plan usage; 0 never asks."""


class Budget(Section):
    """Your own allowance, where no plan sets one."""

    week_usd: Annotated[values.Limit, LOWER] = None
    """Dollars that count as 100% of the last 7 days, for API billing."""
    five_hour_usd: Annotated[values.Limit, LOWER] = None
    """Dollars that count as 100% of the last 5 hours, for API billing."""

    @property
    def is_set(self) -> bool:
        return bool(self.week_usd or self.five_hour_usd)


class Periods(Section):
    """Ceilings for one repository, with its subfolders and worktrees."""

    day_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that this project's sessions may spend in a local calendar day."""
    week_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that this project's sessions may spend in a week, from Monday."""
    month_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that this project's sessions may spend in a calendar month."""


class Ceilings(Section):
    """Hard limits on spend, checked before each request."""

    session_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that a session and its subagents may spend."""
    session_week_percent: Annotated[values.Points, CEILING] = None
    """Points of the plan's week that a session and its subagents may use."""
    subagent_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that each subagent may spend."""
    tool_usd: Annotated[dict[values.ToolPattern, ToolCeiling], STACKED_LIMIT] = Field(default={})
    """Dollars, or a share of the agent's ceiling such as "25%", by tool name or pattern."""
    day_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that all your sessions on this machine may spend in a local calendar day."""
    week_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that all your sessions on this machine may spend in a week, from Monday."""
    month_usd: Annotated[values.Limit, CEILING] = None
    """Dollars that all your sessions on this machine may spend in a calendar month."""
    project: Periods = Periods()
    alert_usd_per_minute: Annotated[values.Limit, LOWER] = None
    """Warn when the last five minutes cost this much a minute."""
    retry_surcharge: Annotated[
        values.Number, Rule(Tighter.HIGHER, upholds=("ceilings.tool_usd",))
    ] = 0.5
    """Extra weight of each further retry against a tool's ceiling."""
    fail_closed: Annotated[
        bool, Rule(Tighter.ON, Repository.MAY_NOT_UNDERMINE, upholds=("ceilings", "scope"))
    ] = True
    """End the turn if Orstrum fails while a ceiling or scope is set."""

    @property
    def has_periods(self) -> bool:
        """Whether a ceiling is set for a day, a week or a month."""
        sections = (self, self.project)
        return any(each.day_usd or each.week_usd or each.month_usd for each in sections)

    @property
    def is_set(self) -> bool:
        of_session = self.session_usd or self.session_week_percent
        return bool(of_session or self.subagent_usd or self.tool_usd or self.has_periods)


class Scope(Section):
    """Allow-lists of tools and paths."""

    tools: Annotated[AllowedTools, STACKED_LIMIT] = None
    """Patterns for the only tools that the agent may use; null allows all."""
    paths: Annotated[AllowedPaths, STACKED_LIMIT] = None
    """Patterns for the only paths that file tools may touch; null allows all."""

    @property
    def is_set(self) -> bool:
        return self.tools is not None or self.paths is not None


class Notify(Section):
    """How you hear of a stop while you are away. A repository's policy cannot set it."""

    command: Annotated[values.Arguments, Rule(Tighter.NEITHER, Repository.MAY_NOT_SET)] = None
    """A program and its arguments, which gets each stop, pause, wake, wrap_up and fault as JSON."""


class Telemetry(Section):
    """Where decisions and budget levels are sent. A repository's policy cannot set it."""

    endpoint: Annotated[values.Endpoint, Rule(Tighter.NEITHER, Repository.MAY_NOT_SET)] = None
    """The address of an OTLP receiver over HTTP; null sends nothing."""


class Prices(Section):
    """Your own prices. A repository's policy cannot set them."""

    models: Annotated[
        dict[values.Name, ModelPrice],
        Rule(Tighter.NEITHER, Repository.MAY_NOT_SET, upholds=("ceilings",)),
    ] = Field(default={})
    """By model id: its rates, or the listed model that it stands for."""
    tools: Annotated[
        dict[values.ToolPattern, values.Dollars], Rule(Tighter.HIGHER, Repository.MAY_NOT_SET)
    ] = Field(default={})
    """Dollars per call, by tool name or pattern."""


class PolicyFile(Section):
    """An Orstrum policy. Every key is optional."""

    json_schema: str = Field(default="", alias="$schema", exclude=True)
    """Where editors find this schema."""
    version: values.Version = values.VERSION
    """The version of the policy format."""
    week: Week = Week()
    five_hour: FiveHour = FiveHour()
    overage: Overage = Overage()
    conserve: Conserve = Conserve()
    loop: Loop = Loop()
    tampering: Tampering = Tampering()
    bloat: Bloat = Bloat()
    usage: Usage = Usage()
    budget: Budget = Budget()
    ceilings: Ceilings = Ceilings()
    scope: Scope = Scope()
    notify: Notify = Notify()
    telemetry: Telemetry = Telemetry()
    prices: Prices = Prices()

    @property
    def has_hard_limit(self) -> bool:
        return self.ceilings.is_set or self.scope.is_set

    @property
    def fails_closed(self) -> bool:
        """Whether a fault in Orstrum must end the turn, because a limit would otherwise lapse."""
        return self.ceilings.fail_closed and self.has_hard_limit

    @property
    def limits_spend(self) -> bool:
        """Whether any rule goes by what is spent."""
        return (
            self.ceilings.is_set or self.budget.is_set or bool(self.ceilings.alert_usd_per_minute)
        )

    @property
    def counts_other_sessions(self) -> bool:
        return self.budget.is_set or self.ceilings.has_periods


class Policy(PolicyFile):
    """What all the layers make together."""

    system: PolicyFile = PolicyFile()
    """The system's layer by itself, which `allow` and `off` must not loosen either."""

    @field_serializer("system")
    def _only_what_it_sets(self, system: PolicyFile) -> dict[str, Any]:
        return system.model_dump(mode="json", exclude_unset=True)

    def watched_by_system(self) -> list[str]:
        """The keys by which the system's layer asks for a mode or a detector."""
        stated = self.system.model_dump(mode="json", exclude_unset=True)
        return [
            f"{section}.{key}"
            for section in MODES_AND_DETECTORS
            for key, value in stated.get(section, {}).items()
            if value is not None and value is not False
        ]

    def as_json(self) -> dict[str, Any]:
        """The policy as a file would state it."""
        return self.model_dump(mode="json", exclude={"system"})
