"""Orstrum's ceilings for any Python agent loop. The adapters for frameworks are modules below."""

from orstrum.guard.api import Guard
from orstrum.guard.keeper import Blocked, CeilingReached, Hold

__all__ = ["Blocked", "CeilingReached", "Guard", "Hold"]
