"""What `orstrum run` allows the sessions that its command starts."""

from msgspec import Struct

from orstrum.core.model.ceiling import Scope, ScopeKind


class Run(Struct, frozen=True, omit_defaults=True):
    id: str
    started_at: float
    usd: float | None = None
    week_percent: float | None = None
    until: float | None = None

    @property
    def scope(self) -> Scope:
        return Scope(ScopeKind.RUN, self.id)

    @property
    def limits_spend(self) -> bool:
        return bool(self.usd or self.week_percent)

    @property
    def has_limit(self) -> bool:
        return self.limits_spend or self.until is not None


class Deadline(Struct, frozen=True):
    """The time after which a run makes no request, and the time from which it wraps up."""

    at: float
    wrap_up_from: float


UNTIL = "run --until"  # stands where a policy key would, in a stop or a mode
