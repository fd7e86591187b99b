"""Whatever a rule can put into a stored record can be written as JSON."""

from enum import Enum
from typing import get_args, get_type_hints

import pytest

from orstrum.core.model.reservation import Reservation
from orstrum.core.state import AgentState, SessionState
from orstrum.core.usage.state import AccountUsage
from orstrum.policy.discover import Pin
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
