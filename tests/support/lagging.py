"""A stand-in for Claude Code that keeps its order of events, with or without the gate."""

import json
import uuid

from tests.support.session import Session, usage_of

NO_TRANSCRIPT = float("inf")


class Lagging(Session):
    """`lag` is how many of an agent's responses its transcript lacks when the hooks run."""

    def __init__(self, id="s1", *, gate, lag, **environment):
        super().__init__(id, bridge=gate, **environment)
        self.figures["gate"] = gate
        self.lag = lag
        self.unwritten = {}  # by agent
        self.served = []  # what each request has cost
        self.stop = None  # the latest reason
        self.start()

    def begin(self, agent=None):
        """Whether the agent's next request goes out."""
        if self.bridge:
            self.stop = self.ask(agent).stop
        return not self.stop

    def finish(self, usd, agent=None, *, written=None, result="", **usage):
        """A response with one call, and its step. Its line may show less than it has cost."""
        self.served.append(usd)
        if self.bridge:
            self.answer(agent, usd, **usage)
        id = f"toolu_{uuid.uuid4().hex}"
        content = [{"type": "tool_use", "id": id, "name": "Bash", "input": {}}]
        line = usage_of(usd if written is None else written) | usage
        self.unwritten.setdefault(agent, []).append((content, line))
        self._note_start(agent, id)
        self._write(agent, keep=self.lag)
        call = {"tool_name": "Bash", "tool_input": {"command": id}, "tool_use_id": id}
        calls = [{**call, "tool_response": result or id}]
        reply = self.send("PostToolBatch", agent_id=agent, model=self.model, tool_calls=calls)
        self.stop = reply.stop
        return reply

    def work(self, usd, agent=None, *, most=100, **usage):
        """Make requests until one is refused, and say how many were made."""
        for count in range(most):
            if not self.begin(agent):
                return count
            self.finish(usd, agent, **usage)
        return most

    def go(self):
        """A prompt."""
        self.stop = self.prompt().stop
        return self

    def flush(self):
        for agent in self.unwritten:
            self._write(agent, keep=0)

    def _note_start(self, agent, id):
        """The host writes this line at once, however far the responses trail."""
        if not agent and self.lag != NO_TRANSCRIPT:
            self.transcript.parent.mkdir(parents=True, exist_ok=True)
            with self.transcript.open("a") as stream:
                print(json.dumps({"type": "call-started", "toolUseId": id}), file=stream)

    def _write(self, agent, keep):
        waiting = self.unwritten[agent]
        while len(waiting) > keep:
            content, usage = waiting.pop(0)
            self.respond(content, agent, **usage)
