import pytest

from tests.support.other_programs import BIN, NODE, Codex, Copilot, Gemini

PROGRAMS = {program.name: program for program in (Codex, Gemini, Copilot)}


@pytest.fixture(params=PROGRAMS)
def name(request):
    """A test of fewer programs parametrizes this."""
    return request.param


@pytest.fixture
def client(name, tmp_path, tmp_path_factory):
    """The program without Orstrum."""
    if not (NODE and (BIN / name).exists()):
        pytest.skip(f"{name} is not installed: `make test-hosts` installs it where npm is present")
    program = PROGRAMS[name](tmp_path, tmp_path_factory.getbasetemp() / "cache")
    yield program
    program.close()


@pytest.fixture
def host(client):
    """The program after `orstrum install`."""
    client.install()
    return client
