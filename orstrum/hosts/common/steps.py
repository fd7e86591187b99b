"""What was said and called in a past transcript, as the events that its hooks would have seen."""

import copy

from msgspec import Struct, field

from orstrum.core.model.call import Call
from orstrum.core.model.event import (
    AgentEnd,
    AgentStart,
    BeforeCall,
    Event,
    Kind,
    Origin,
    Prompt,
    Start,
    Step,
    TurnEnd,
)
from orstrum.core.model.traits import Traits


class Opening(Struct, frozen=True):
    """How a transcript begins."""

    at: float  # in a fork this can be later than the history that it has copied
    cwd: str
    subagent_of: str = ""  # the session, if this is a subagent's transcript
    session: str = ""  # the id by which its subagents' transcripts name it


class Place(Struct, frozen=True):
    """When, by whom and in which directory a line was written."""

    at: float
    agent: str = ""
    cwd: str = ""


class Moment(Struct, frozen=True):
    at: float
    event: Event
    response: str = ""  # the id of the response that has led to it, where that is known


class _Response(Struct):
    """One response, whose lines and whose calls' results can come in any order."""

    id: str
    place: Place
    ended_at: float
    calls: dict[str, tuple[float, Call]] = field(default_factory=dict)
    finished: dict[str, Call] = field(default_factory=dict)
    prompts: list[Event] = field(default_factory=list)  # those that came while a call was running

    def is_waiting(self) -> bool:
        return len(self.finished) < len(self.calls)


class Steps:
    """A host's reader reports each line of one transcript here, and a replay takes the events."""

    def __init__(self, traits: Traits, seen: set[int]) -> None:
        self._traits = traits
        self._seen = seen  # the responses of all transcripts so far, since forks copy them
        self._due: list[Moment] = []
        self._open: dict[str, _Response] = {}  # each agent's latest, until its step is whole
        self._started: set[str] = set()

    def prompt(self, place: Place, text: str, by_user: bool = True) -> None:
        is_first = place.agent and place.agent not in self._started
        self._started.add(place.agent)
        kind = AgentStart() if is_first else Prompt(text, by_user and not place.agent)
        self._interject(place, kind)

    def compact(self, place: Place) -> None:
        self._interject(place, Start(Origin.COMPACT))

    def respond(self, place: Place, id: str) -> None:
        """Note a line of a response. One with a new id ends the agent's previous step."""
        response = self._open.get(place.agent)
        if response and response.id == id:
            response.ended_at = place.at
        else:
            self._close(place.agent)
            self._open[place.agent] = _Response(id, place, place.at)

    def call(self, place: Place, call: Call) -> None:
        """Where responses are not named, a call that follows a result begins a new one."""
        response = self._open.get(place.agent)
        if response is None or (response.finished and not response.id):
            self._close(place.agent)
            response = self._open[place.agent] = _Response("", place, place.at)
        response.calls[call.id] = (place.at, call)
        response.ended_at = place.at

    def pending(self, call_id: str) -> Call | None:
        """A copy of a call to add its result to, since the call's gate must not see that."""
        for response in self._open.values():
            if call_id in response.calls:
                return copy.copy(response.calls[call_id][1])
        return None

    def result(self, place: Place, call: Call) -> None:
        for response in self._open.values():
            if call.id in response.calls:
                response.finished[call.id] = call
                response.ended_at = place.at

    def take(self) -> list[Moment]:
        """The events that are complete and have not been taken yet."""
        due = self._due
        self._due = []
        return due

    def finish(self) -> None:
        """Complete what is still open at the transcript's end."""
        for agent in list(self._open):
            self._close(agent)

    def _interject(self, place: Place, kind: Kind) -> None:
        event = self._event(place, kind)
        response = self._open.get(place.agent)
        if response and response.is_waiting():
            response.prompts.append(event)
            response.ended_at = place.at
        else:
            self._close(place.agent)
            self._due.append(Moment(place.at, event))

    def _close(self, agent: str) -> None:
        response = self._open.pop(agent, None)
        if response is None:
            return
        mark = hash((response.id, response.place.at, *response.calls))
        if mark not in self._seen:
            self._seen.add(mark)
            self._emit(response)
        self._due += [Moment(response.ended_at, event) for event in response.prompts]

    def _emit(self, response: _Response) -> None:
        """A gate for each call, and then the step, or the agent's end if no call has run."""
        for at, call in response.calls.values():
            self._add(response, at, BeforeCall(call))
        ran = [response.finished[id] for id in response.calls if id in response.finished]
        ending = AgentEnd() if response.place.agent else TurnEnd()
        self._add(response, response.ended_at, Step(ran) if ran else ending)

    def _add(self, response: _Response, at: float, kind: Kind) -> None:
        self._due.append(Moment(at, self._event(response.place, kind), response.id))

    def _event(self, place: Place, kind: Kind) -> Event:
        return Event(self._traits, "", kind, "", agent=place.agent, cwd=place.cwd)
