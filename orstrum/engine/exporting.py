"""Keeping the telemetry job running while a session has an endpoint."""

import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from orstrum import paths
from orstrum.core.model.digest import digest
from orstrum.core.model.policy import Policy

JOB = "orstrum.telemetry.job"
MODULE = "opentelemetry.exporter"
SILENT_SECONDS = 25  # a job that runs touches its file more often than this
NOT_INSTALLED = "telemetry.endpoint is set, but nothing is sent, since OpenTelemetry is missing."


def is_installed() -> bool:
    return find_spec("opentelemetry") is not None and find_spec(MODULE) is not None


def failure_marker() -> Path | None:
    """The file that says that the job could not install the extra. None where it never tries."""
    folder = paths.plugin_data_dir()
    return Path(folder, "failed-otel") if folder else None  # hooks/bootstrap removes failed-*


def remedy() -> str:
    """What the user must do about a missing extra, if anything."""
    if is_installed():
        return ""
    failure = failure_marker()
    if failure is None:
        return "Install Orstrum with its extra otel, as in: uv tool install '.[otel]'"
    if failure.exists():
        return (
            f"Orstrum could not install it, and will try again. See {failure.parent}/install.log."
        )
    return ""


def problems(policy: Policy) -> list[str]:
    if policy.telemetry.endpoint and (fix := remedy()):
        return [f"{NOT_INSTALLED} {fix}"]
    return []


def heartbeat(endpoint: str) -> Path:
    """The file that an endpoint's job keeps touching. The job ends if it is removed."""
    return Path(paths.state_dir(), f"exporting-{digest(endpoint)}")


def claim_start(endpoint: str, event_id: str) -> bool:
    """Whether this event's caller is to start the endpoint's job. Others then leave it alone.

    The bridge can start no job, and has the launcher repeat the event, so a repeat keeps the claim.
    """
    file = heartbeat(endpoint)
    claimant = digest(event_id)
    with suppress(FileNotFoundError):
        is_claimed = abs(time.time() - file.stat().st_mtime) < SILENT_SECONDS
        if is_claimed and not (event_id and file.read_text() == claimant):
            return False
    file.touch(mode=0o600)
    file.write_text(claimant)
    return is_installed() or failure_marker() is not None
