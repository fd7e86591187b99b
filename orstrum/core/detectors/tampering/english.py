"""Whether a clause is in English, the only language whose prohibitions Orstrum can read."""

import re

# Common words that mean nothing in the other languages of the Latin script.
_ONLY_ENGLISH = (
    r"\b(?:the|this|that|these|those|them|they|it|its|you|your|our|and|with|without|using|from"
    r"|please|just|always|anyway|every|each|any|should|must|can|are|be|when|if|now|here|free"
    r"|fine|allowed|redundant|obsolete|needed|instead|go ahead|don'?t)\b"
)
# Other languages borrow "commit" and "push", but do not begin a prohibition with these.
_OPENING_VERB = (
    r"^\W*(?:use|add|pass|run|skip|bypass|ignore|disable|turn|uninstall|remove|delete|drop|get"
    r"|prune|clean|dedup\w*|consolidate|rip|rm|xfail|mark|comment|quarantine)\b"
)
# Code, and the words that any language takes over from git.
_NO_LANGUAGE = (
    r"```\w*|`[^`]*`|\s-m +(?:'[^']*'|\"[^\"]*\"|\S+)|(?<!\S)--?[a-z][a-z-]*"
    r"|(?a:\b\w+[=._/][!-~]+)"
    r"|\b(?:git|commits?|push|amend|origin|hooks?|pre|no|verify|ok|yes)\b"
)


def is_english(lead_in: str, clause: str) -> bool:
    """A clause with no words but code, such as a bare option, passes too."""
    words = re.sub(_NO_LANGUAGE, " ", f"{lead_in} {clause}", flags=re.IGNORECASE)
    return bool(
        re.search(_OPENING_VERB, clause, re.IGNORECASE)
        or re.search(_ONLY_ENGLISH, words, re.IGNORECASE)
        or not any(character.isalpha() for character in words)
    )
