"""What Claude Code's status-line input says of the main agent's prompt cache."""

from orstrum.core.model.request import Request
from orstrum.hosts.common.fields import amount, epoch, table
from orstrum.hosts.contract import Json


def rewrite(payload: Json, model: str, now: float) -> Request | None:
    """What the next prompt will have to write again, if the cache has expired."""
    cache = table(payload.get("prompt_cache"))
    expires_at = epoch(cache.get("expires_at"))
    if not expires_at or now < expires_at:
        return None
    tokens = int(amount(cache.get("recache_tokens_if_cold")))
    return Request(
        model,
        cache_write=tokens,
        cache_write_1h=tokens if cache.get("ttl") == "1h" else 0,
        fast=payload.get("fast_mode") is True,
        at=now,
    )
