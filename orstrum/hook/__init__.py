"""The ways in for a host. See docs/server.md."""

# Launchers that are already installed import this name, so it must stay here.
from orstrum.hook.client import main

__all__ = ["main"]
