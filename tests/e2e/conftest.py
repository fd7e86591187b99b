import pytest

from tests.support.claude import PROGRAM, Claude


@pytest.fixture
def client(tmp_path):
    """Claude Code without Orstrum."""
    if PROGRAM is None:
        pytest.skip("Claude Code is not installed: `make test` installs it where npm is present")
    claude = Claude(tmp_path)
    yield claude
    claude.close()


@pytest.fixture
def claude(client):
    """Claude Code after `orstrum install`."""
    client.orstrum("install", "claude")
    return client
