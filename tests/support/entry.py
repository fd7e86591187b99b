"""How the stand-ins reach Orstrum: by the fallback in this process, or by way of a server."""

import json
import os
import signal
import time
import warnings
from contextlib import contextmanager, suppress

from msgspec import Struct, field

from orstrum import hosts, paths
from orstrum.hook import client, fallback, lifecycle, server

deliver = fallback.run


def output(host, role, payload, event_id=None):
    data = json.dumps(payload).encode()
    return deliver(host, role, event_id or os.urandom(16).hex(), data)[0].decode()


def respond(host, payload):
    *before, reply = [json.loads(line) for line in output(host, "hook", payload).splitlines()] or [
        {}
    ]
    return {**reply, hosts.LINES_BEFORE: before} if before else reply


def status_line(payload):
    return output("claude", "statusline", payload).removesuffix("\n")


class Servers(Struct):
    pids: list = field(default_factory=list)
    handed_back: list = field(default_factory=list)  # the payloads that the client ran itself
    prepare: object = None  # called in each new server before it serves


@contextmanager
def forked_servers(monkeypatch):
    """Servers are forked from this process, which saves each test the loading of the engine."""
    servers = Servers()
    run_here = fallback.run

    def spawn(name, lock, listener):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # about the test runner's threads
            pid = os.fork()
        if not pid:
            _become_server(servers, name, lock, listener)
        servers.pids.append(pid)
        return pid

    def note(host, role, event_id, data):
        servers.handed_back.append(json.loads(data))
        return run_here(host, role, event_id, data)

    monkeypatch.setattr(lifecycle, "spawn", spawn)
    monkeypatch.setattr(fallback, "run", note)
    monkeypatch.setattr(f"{__name__}.deliver", client.deliver)
    try:
        yield servers
    finally:
        for pid in servers.pids:
            with suppress(ChildProcessError):  # the test may have waited for it
                if os.waitpid(pid, os.WNOHANG) == (0, 0):
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)


def _become_server(servers, name, lock, listener):
    try:
        environment = lifecycle.server_environment()
        os.environ.clear()
        os.environ.update(environment, TZ="Pacific/Chatham")
        time.tzset()
        os.chdir(paths.state_dir())
        if servers.prepare:
            servers.prepare()
        server.main(name, str(lock), str(listener))
    finally:
        os._exit(0)
