"""The headers that a receiver asks for. They hold secrets, so nothing here ever quotes one."""

import re
from pathlib import Path

from orstrum.errors import OrstrumError
from orstrum.invocation import Invocation

# Services give a header as HTTP has it, or with the equals sign of OpenTelemetry's variables.
_HEADER = re.compile(r"([\w-]+)\s*[:=]\s*([!-~][ -~]*)", re.ASCII)


def location(caller: Invocation) -> Path:
    return Path(caller.config_dir, "telemetry-headers")


def read(caller: Invocation) -> dict[str, str]:
    file = location(caller)
    if not file.is_file():
        return {}
    headers = {}
    lines = file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := _HEADER.fullmatch(line):
            headers[found[1]] = found[2]
        elif line and not line.startswith("#"):
            raise OrstrumError(f"line {number} of {file} is not a header")
    return headers
