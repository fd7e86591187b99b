import pytest

from tests.support.postgres import MISSING, PROGRAMS, Postgres, Proxy


@pytest.fixture(scope="session")
def postgres():
    if PROGRAMS is None:
        pytest.skip(MISSING)
    # A killed process loses nothing that the kernel holds, so these tests need no disk.
    with Postgres("fsync=off", "log_statement=ddl") as server:
        yield server


@pytest.fixture
def team(postgres):
    return postgres.team()


@pytest.fixture
def proxy(postgres):
    with Proxy(postgres.port) as running:
        yield running


@pytest.fixture(autouse=True)
def long_deadlines(monkeypatch):
    """A busy machine must not turn a slow call into an outage."""
    monkeypatch.setattr("orstrum.engine.team.exchange.CALL_SECONDS", 120)
    monkeypatch.setattr("orstrum.engine.team.patience.STEP_SECONDS", 300)


@pytest.fixture
def impatient(monkeypatch):
    """A request that is refused, or that meets an outage, does not wait and try again."""
    monkeypatch.setattr("orstrum.engine.team.WAIT_SECONDS", 0)
    monkeypatch.setattr("orstrum.core.decide.team.REST_SECONDS", 0)
