"""The plan's usage windows, as a Codex rollout states them."""

from orstrum.core.model.window import UsageReport
from orstrum.core.usage.readings import reading as valid_reading
from orstrum.hosts.common.fields import amount, epoch, name, table
from orstrum.hosts.contract import Json

WINDOW_MINUTES = {"five_hour": 300, "week": 10080}
ACCOUNT_LIMIT = "codex"


def report(limits: Json, at: float) -> UsageReport | None:
    is_accounts = limits.get("limit_id") in (None, ACCOUNT_LIMIT)
    model = name(limits.get("limit_name"))
    readings = {}
    for slot in ("primary", "secondary"):
        window = table(limits.get(slot))
        label = _label(window)
        # Any other limit is one model's own, and must not stand in for the account's.
        if label is None or not (is_accounts or (model and label == "week")):
            continue
        resets_at = epoch(window.get("resets_at"))
        if reading := valid_reading(label, window.get("used_percent"), resets_at, at):
            readings[label if is_accounts else f"week:{model}"] = reading
    if not readings:
        return None
    # Codex lets a turn finish at 100%, and charges for that only where the account has credits.
    # An account without them often has `"credits": null`.
    credits = table(limits.get("credits"))
    can_pay = credits.get("has_credits") is True or credits.get("unlimited") is True
    return UsageReport("rollout", str(at), readings, overage_in_use=None if can_pay else False)


def _label(window: Json) -> str | None:
    """A window is known by its length: on a weekly-only account, the week is in the first slot."""
    for label, minutes in WINDOW_MINUTES.items():
        if abs(amount(window.get("window_minutes")) - minutes) <= 1:  # some say 299
            return label
    return None
