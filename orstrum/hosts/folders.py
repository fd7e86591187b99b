"""Where hosts keep their files."""

from __future__ import annotations

import os

from orstrum.hosts.fields import name


def config_dir(given: str | None, default: str) -> str:
    return name(os.path.abspath(given or os.path.expanduser(default)))


def transcripts_below(folder: str) -> list[str]:
    return [
        os.path.join(parent, file)
        for parent, _, files in os.walk(folder)
        for file in files
        if file.endswith(".jsonl")
    ]
