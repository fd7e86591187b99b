"""The state that schema 2 stored as flat JSON, in today's records. The third migration calls these.

What was reserved at the moment of the upgrade is dropped: the next event reserves again.
"""

import json
import sqlite3
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from orstrum.core.model.ceiling import CeilingKey

Json = dict[str, Any]
FOR_EVER = 1e11
TEST_FILES_KEPT = 40


def register(db: sqlite3.Connection) -> None:
    """Make each conversion an SQL function."""
    for convert in (session_of_schema_2, agent_of_schema_2, transcripts_of_schema_2):
        db.create_function(convert.__name__, -1, partial(_on_columns, convert))


def session_of_schema_2(old: Json) -> Json:
    letters = [{"text": text, "about": about} for about, text in old.get("mail", {}).items()]
    return {
        "life": _take(old, "started_at forked_at processes ended prompts off"),
        "usage": _take(
            old,
            "billing readings stamps sampled awaits_reading pause_waived",
            turn_ended_in_pause="rested",
            waiting_since="waiter",
        ),
        "spend": _take(
            old,
            "host_nanos inherited_nanos user_priced unmetered burning in_turn",
            assumed_models="assumed",
            told_unmetered="unmetered",
            foreground="awaited",
        ),
        "stops": {
            "current": _block(old.get("stopped")),
            "latest": _block(old.get("latest")),
            **_take(old, "halted"),
        },
        "outbox": {"letters": letters, **_take(old, "notices parents")},
        "detectors": {
            "tests": _tampering(old.get("tampering", {})),
            "outputs": {"warned_of_cut_output": "cut_output" in old.get("bloat", {})},
        },
        "scope": _take(old, "", let_in="in_scope"),
        **_take(old, "", deniable="gates"),
    }


def agent_of_schema_2(old: Json) -> Json:
    spend = _take(old, "host_nanos recalled begun compacted_at switched_at surcharge_nanos")
    surcharges = old.get("surcharge_nanos", {})
    # A tool's weight included the surcharges.
    weights = old.get("tool_nanos", {})
    spend["tool_nanos"] = {tool: each - surcharges.get(tool, 0) for tool, each in weights.items()}
    usage = _take(old, "told pause_steps pause_until", wrapping_up_under="closing_under")
    usage["counted_until"] = time.time()  # nobody knows what share of the week it has used so far
    return {
        "life": _take(old, "model steps"),
        "usage": usage,
        "spend": spend,
        "stops": _take(old, "stopped_call", ignored="defied"),
        "detectors": {
            "calls": _loops(old.get("loops", {})),
            "context": {"warned_of_large_context": "large_context" in old.get("bloat", {})},
            **_take(old, "failed"),
        },
    }


def transcripts_of_schema_2(old: Json) -> Json:
    """The next hook takes each transcript to have grown from one byte, and so reads it again."""
    untils = {path: None if until >= FOR_EVER else until for path, (_, until) in old.items()}
    return {"followed": {path: {"size": 1, "until": until} for path, until in untils.items()}}


def _loops(old: Json) -> Json:
    """Calls and files have the fingerprints that they had, so what they count carries over.

    Outputs and errors are now read differently, so their counts start again.
    """
    return {
        "retries": old.get("retries", {}),
        "started_job": "job" in old,
        "failed_edits": {file: {"count": count} for file, count in old.get("misses", {}).items()},
        "denial": _denial(old["denial"]) if "denial" in old else None,
    }


def _denial(old: Json) -> Json | None:
    """A denial of all edits to a file lapses, since a new fix is never denied."""
    calls = {
        call: {"rule": rule, "count": count}
        for call, (rule, count) in old["bars"].items()
        if rule == "same_call"
    }
    return {"armed_at": old["at"], "calls": calls, "in_a_row": old["denials"]} if calls else None


def _tampering(old: Json) -> Json:
    """Schema 2 hashed other words into a file's known weakenings, so those are left behind.

    They are found again, without a warning, when the agent next reads the file.
    """
    return {
        "files": {key: {} for key in list(old.get("files", {}))[-TEST_FILES_KEPT:]},
        "made": old.get("made", "").split(),
        "own": old.get("own", "").split(),
        "bypassed": bool(old.get("bypassed")),
    }


def _block(old: Json | None) -> Json | None:
    if old is None:
        return None
    block = _take(old, "key reason agent subject prompts")
    if old["key"] in list(CeilingKey):
        block["allowance"] = {**_take(old, "key ceiling estimate"), "spent": 0, "reserved": 0}
    return block


def _take(old: Mapping[str, Any], same_names: str, **renamed: str) -> Json:
    """The fields that are present, of those that keep their names and those that are renamed."""
    names = {name: name for name in same_names.split()} | renamed
    return {new: old[name] for new, name in names.items() if name in old}


def _on_columns(convert: Callable[[Json], Json], text: str) -> str:
    return json.dumps(convert(json.loads(text)), separators=(",", ":"), default=list)
