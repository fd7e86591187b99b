"""Keeping the telemetry job running while a session has an endpoint."""

import time
from importlib.util import find_spec
from pathlib import Path

from orstrum import paths
from orstrum.core.model.digest import digest
from orstrum.core.model.policy import Policy

JOB = "orstrum.telemetry.exporter"
SILENT_SECONDS = 8  # a job that runs touches its file more often than this
NOT_INSTALLED = (
    "telemetry.endpoint is set, but nothing is sent, since OpenTelemetry is not installed."
    " Install Orstrum with its extra otel, as in: uv tool install '.[otel]'"
)


def is_installed() -> bool:
    return (
        find_spec("opentelemetry") is not None and find_spec("opentelemetry.exporter") is not None
    )


def problems(policy: Policy) -> list[str]:
    return [NOT_INSTALLED] if policy.telemetry.endpoint and not is_installed() else []


def heartbeat(endpoint: str) -> Path:
    """The file that an endpoint's job keeps touching. The job ends if it is removed."""
    return Path(paths.state_dir(), f"exporting-{digest(endpoint)}")


def claim_start(endpoint: str) -> bool:
    """Whether the caller is to start the endpoint's job. Other callers then leave it alone."""
    file = heartbeat(endpoint)
    if file.exists() and abs(time.time() - file.stat().st_mtime) < SILENT_SECONDS:
        return False
    file.touch(mode=0o600)
    return is_installed()
