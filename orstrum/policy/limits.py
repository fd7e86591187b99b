"""What a layer's text says of hard limits, found without parsing it.

This module needs only the standard library, so it still works when the policy's reader does not.
"""

import json
import re
from difflib import get_close_matches

# A comment that starts with # is an error, but it is still a comment.
TOKENS = re.compile(
    r"""(?P<comment>(?://|\#)[^\r\n]*|/\*.*?(?:\*/|\Z))
      | (?P<string>"(?:\\.|[^"\\\r\n])*"?|'(?:\\.|[^'\\\r\n])*'?)
      | (?P<word>[\w$.]+)
      | [^\s\ufeff]""",
    re.DOTALL | re.VERBOSE,
)
SECTIONS = ("ceilings", "scope")
# Keys in dollars that are no ceilings.
_SOFT = ("week_usd", "five_hour_usd", "stop_usd", "alert_usd_per_minute")
# Keys under `ceilings` that set no limit by themselves.
_OPTIONS = ("alert_usd_per_minute", "retry_surcharge", "fail_closed")
_LIMIT_KEYS = (
    "session_usd",
    "session_week_percent",
    "subagent_usd",
    "tool_usd",
    "day_usd",
    "month_usd",
)


def decode(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), errors="replace")


def names_limit(key: str) -> bool:
    """Whether a key, perhaps misspelt or misplaced, seems meant as a ceiling or a scope."""
    parts = key.lower().split(".")
    if parts[-1] in _SOFT and parts[0] != "ceilings":
        return False
    return any(get_close_matches(part, (*SECTIONS, *_LIMIT_KEYS), cutoff=0.8) for part in parts)


def sets_limit(data: bytes) -> bool:
    """Whether the text sets a ceiling or a scope outside its comments, even if it is broken."""
    tokens = [each.group() for each in TOKENS.finditer(decode(data)) if not each["comment"]]
    words = [token.strip("\"'") for token in tokens]
    section = ""  # the key of the object that was last opened
    for index, word in enumerate(words):
        if word == "{":
            section = "".join(words[max(0, index - 2) : index]).strip("{:,")
        elif len(word) > 3 and words[index - 1] != ":":
            is_limit = names_limit(word) or _is_weeks_ceiling(section, word)
            if is_limit and _gives_a_value(words[index + 1 :]):
                return True
    return False


def _is_weeks_ceiling(section: str, key: str) -> bool:
    """`week_usd` stops nothing under `budget`. Anywhere else, it may be meant as the ceiling."""
    if not key.lower().endswith(("week_usd", "weekly_usd")):
        return False
    words = re.split(r"[._]", f"{section}.{key}".lower())
    return not get_close_matches("budget", words, cutoff=0.8)


def _gives_a_value(following: list[str]) -> bool:
    """Whether what follows a key is anything but null, or an object of nulls and options."""
    depth = 0
    for index, word in enumerate(following):
        depth += (word == "{") - (word == "}")
        is_key = depth > 0 and following[index + 1 : index + 2] == [":"]
        is_option = index > 1 and following[index - 2] in _OPTIONS
        if not (is_key or is_option or word in ("{", "}", ":", ",", "null")):
            return True
        if depth <= 0 and word in ("}", "null"):
            return False
    return True  # the text breaks off here, so a limit may have been cut away
