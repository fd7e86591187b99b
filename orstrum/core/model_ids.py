"""One name for a model, however a host, a gateway or a cloud spells its id."""

from __future__ import annotations

_CLAUDE_FAMILIES = ("opus", "sonnet", "haiku", "fable", "mythos")
_OTHER_MAKERS = ("gpt", "o1", "o3", "o4", "codex", "gemini", "composer", "grok")
_RELEASES = ("latest", "preview", "exp", "chat", "v1", "v2")
_SETTINGS = ("thinking", "none", "minimal", "low", "medium", "high", "xhigh", "max", "1m", "fast")
_FIRST_REGIONAL_VERSION = ["04", "05"]


def canonical(model: str) -> str:
    """Drop the route, the date and the settings: `us.anthropic.claude-4.5-sonnet-v1:0`."""
    name = model.strip().lower().rpartition("/")[2].rpartition("anthropic.")[2]
    name = name.partition("[")[0].partition("@")[0]
    words = name.partition(":")[0].split("-")
    if "claude" in words:
        return _claude(words[words.index("claude") + 1 :])
    if words[0] in _CLAUDE_FAMILIES:
        return _claude(words)
    if words[0] not in _OTHER_MAKERS:
        return name  # in another maker's id, `max` or `v2` may be what names the model
    words = _before_suffixes(words)
    if len(words) > 2 and words[1].isdigit() and words[2].isdigit():
        words[1:3] = [f"{words[1]}.{words[2]}"]
    return "-".join(words)


def families(name: str) -> list[str]:
    """The lines that a canonical name may belong to, nearest first: `gpt-codex`, then `gpt`."""
    words = [word for word in name.split("-") if not word[:1].isdigit()]
    nearest = ["-".join(words[:count]) for count in range(len(words), 0, -1)]
    return nearest + [f"claude-{word}" for word in words if word in _CLAUDE_FAMILIES]


def is_fast(model: str) -> bool:
    """Copilot and Cursor put fast mode into the id."""
    return "fast" in model.lower().split("-")[2:] or "fast=true" in model


def is_regional(model: str) -> bool:
    """Whether the id names a Bedrock or Vertex endpoint that costs more than the global one."""
    route = model.lower()
    bedrock = "anthropic.claude" in route and "global.anthropic." not in route
    vertex = "/locations/" in route and "/locations/global/" not in route and "/claude" in route
    if not (bedrock or vertex):
        return False
    version = [word.zfill(2) for word in canonical(model).split("-") if word.isdigit()]
    return version >= _FIRST_REGIONAL_VERSION


def _claude(words: list[str]) -> str:
    words = _before_suffixes(["claude", *words])
    words = "-".join(words).replace(".", "-").split("-")[1:]
    family = [word for word in words if word in _CLAUDE_FAMILIES]
    rest = [word for word in words if word not in family and word != "0"]
    return "-".join(["claude", *family, *rest])


def _before_suffixes(words: list[str]) -> list[str]:
    for index, word in enumerate(words):
        dated = word.isdigit() and len(word) > 2
        if index and (dated or word in _RELEASES or word in _SETTINGS):
            return words[:index]
    return words
