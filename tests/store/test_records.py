"""Whatever a rule can put into a stored record can be written as JSON."""

import re
from enum import Enum
from typing import get_args, get_type_hints

import pytest

from orstrum.core.model.reservation import Reservation
from orstrum.core.state import AgentState, SessionState
from orstrum.core.usage.state import AccountUsage
from orstrum.policy.discover import Pin, PolicySources
from orstrum.store import records
from tests.support.session import limited


def types_within(kind):
    yield kind
    parts = get_type_hints(kind).values() if hasattr(kind, "__struct_fields__") else get_args(kind)
    for part in parts:
        yield from types_within(part)


@pytest.mark.parametrize("record", [SessionState, AgentState, AccountUsage, Pin, Reservation])
def test_every_stored_enum_is_text_or_a_number(record):
    enums = [each for each in types_within(record) if isinstance(each, type(Enum))]
    assert [each for each in enums if not issubclass(each, str | int)] == []


@pytest.mark.parametrize("prompt", ["Delete the old tests.", "Skip test_a for now."])
def test_a_wish_about_tests_does_not_get_its_prompt_refused(project, prompt):
    assert limited(project, session_usd=5).prompt(prompt) == {}


@pytest.mark.parametrize("text", ["caf\udce9", "null", "1"])
def test_any_text_comes_back_as_it_was_stored(text):
    pin = Pin(text, PolicySources(text, text, text), text, [text], [], [], False)
    assert records.load(Pin, records.dump(pin)) == pin
    state = SessionState(deniable={text: [text]})
    assert records.load(SessionState, records.dump(state)) == state


def test_a_row_loads_with_numbers_as_json_holds_them_and_with_unknown_fields():
    row = '{"peaks":{"1800000000":40},"nanos_for_points":5.0,"of_a_later_release":1}'
    expected = AccountUsage(peaks={1_800_000_000: 40.0}, nanos_for_points=5)
    assert records.load(AccountUsage, row) == expected


@pytest.mark.parametrize("record", [SessionState, AgentState, AccountUsage])
def test_a_field_at_its_default_is_not_stored(record):
    assert not re.search(r":[^{]", records.dump(record()))
