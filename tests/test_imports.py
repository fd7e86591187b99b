"""The rules of the architecture that a reader could not see in one file."""

import ast
import json
import re
import sys
from functools import cache
from graphlib import TopologicalSorter

import pytest

from orstrum import __version__, hosts
from tests.support.cli import REPOSITORY, orstrum, write_policy
from tests.support.session import Session

BASICS = {"colours", "deferred", "errors", "invocation", "paths", "posix", "processes", "variables"}
LAYERS = [
    {"__init__", *BASICS},
    {"core"},
    {"hosts", "store", "policy", "team"},
    {"engine"},
    {"queries", "telemetry"},
    {"run"},
    {"hook", "cli", "guard", "__main__"},
]
# What every subject of the core may build on. Subjects meet only in `decide` and `state`.
FOUNDATIONS = {"model", "ports", "pricing", "shell"}
MEETING_PLACES = {"decide", "state"}

# What no everyday command or event has a use for. Each name covers the modules below it.
SELDOM_NEEDED = (
    *("filelock", "psutil", "yaml", "ssl", "concurrent", "logging", "asyncio", "multiprocessing"),
    *("psycopg", "opentelemetry", "orstrum.telemetry", "orstrum.run", "orstrum.guard", "html"),
    *("orstrum.hosts.install.launcher", "orstrum.hosts.install.settings", "orstrum.cli.team"),
    *(f"orstrum.hosts.{name}.events" for name in hosts.NAMES if name != "claude"),
)
RUN_EVENT = (
    "import sys; from orstrum.hook import fallback;"
    " sys.stdout.buffer.write(fallback.run('claude', 'hook', '', sys.stdin.buffer.read())[0])"
)


def module_name(file):
    return ".".join(file.relative_to(REPOSITORY).with_suffix("").parts).removesuffix(".__init__")


SOURCES = {module_name(file): file for file in sorted((REPOSITORY / "orstrum").rglob("*.py"))}


@cache
def tree(module):
    return ast.parse(SOURCES[module].read_text())


def imports(module):
    for node in ast.walk(tree(module)):
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in SOURCES else node.module for name in names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def own_imports(module):
    return {name for name in imports(module) if name in SOURCES and name != "orstrum"}


def within(package):
    return [name for name in SOURCES if name.startswith(f"orstrum.{package}.")]


def layer(module):
    part = module.partition(".")[2].partition(".")[0] or "__init__"
    return next(rank for rank, parts in enumerate(LAYERS) if part in parts)


def strings(module):
    constants = (node.value for node in ast.walk(tree(module)) if isinstance(node, ast.Constant))
    return {value for value in constants if isinstance(value, str)}


def test_imports_point_one_way():
    upward = [(m, name) for m in SOURCES for name in own_imports(m) if layer(name) > layer(m)]
    assert upward == []


def test_there_is_no_import_cycle():
    graph = {module: own_imports(module) for module in SOURCES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(SOURCES)


def test_the_subjects_of_the_core_meet_only_in_decide():
    crossings = []
    for module in within("core"):
        subject = module.split(".")[2]
        others = {name.split(".")[2] for name in own_imports(module) if name in within("core")}
        if subject not in MEETING_PLACES:
            crossings += [(module, other) for other in others - FOUNDATIONS - {subject}]
    assert crossings == []


@pytest.mark.parametrize("module", within("core"))
def test_the_core_reaches_no_file_clock_or_process_and_names_no_host(module):
    assert not {"os", "sys", "pathlib", "sqlite3", "subprocess", "io", "time"} & set(
        imports(module)
    )
    # A model's family can share a host's name.
    assert module.startswith("orstrum.core.pricing") or not strings(module) & set(hosts.NAMES)


def test_sql_lives_only_in_the_stores():
    statement = re.compile(r"(SELECT|INSERT|UPDATE|DELETE|PRAGMA|BEGIN|CREATE)( |$)")
    # A team's server has a schema of its own, and Copilot keeps its usage in a database.
    allowed = {*within("store"), *within("team"), "orstrum.hosts.copilot.usage_table"}
    assert [m for m in SOURCES.keys() - allowed if any(map(statement.match, strings(m)))] == []


def test_imports_stand_at_the_top_of_their_module():
    late = {
        module
        for module in SOURCES
        for function in ast.walk(tree(module))
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
    }
    # Each of these must load where what it imports cannot: on Windows, or in a broken install.
    thin_client = {"orstrum.hook.client", "orstrum.hook.exchange"}
    # These are all that runs before a report begins its search.
    report = {"orstrum.cli.main", "orstrum.cli.report"}
    assert late <= {"orstrum.__main__", "orstrum.posix", *thin_client, *report}


def test_a_report_can_begin_its_search_before_the_policys_models_load():
    modules = ["orstrum.cli.main", "orstrum.cli.report"]
    modules += [f"orstrum.hosts.{host}.transcripts" for host in hosts.NAMES]
    done = orstrum("-v", "-c", f"import {', '.join(modules)}", program=sys.executable)
    assert loaded_of(["pydantic"], done) == set()


def test_records_are_structs_since_a_dataclass_is_slow_to_define():
    # Pydantic AI asks that a capability be a dataclass.
    assert [m for m in SOURCES if "dataclasses" in imports(m)] == ["orstrum.guard.pydantic_ai"]


@pytest.fixture
def running_session(project):
    write_policy(project, ceilings={"session_usd": 5})
    session = Session()
    session.start()
    session.step()
    return session


def loaded_of(names, done):
    """Those of the names that `python -v`, or a fork of it, has loaded."""
    modules = re.findall(r"^import '([\w.]+)'", done.stderr, re.MULTILINE)
    assert "orstrum.store.database" in modules
    return {name for name in names for each in modules if f"{each}.".startswith(f"{name}.")}


@pytest.mark.parametrize(
    ("command", "also_unused"),
    [
        ("status", ["orstrum.cli.report", "rich.console"]),
        ("why", ["orstrum.cli.report"]),
        (
            "report --all --json",
            ["orstrum.core.shell", "orstrum.core.detectors", "orstrum.engine.live", "rich"],
        ),
    ],
)
def test_a_command_loads_nothing_slow_that_it_has_no_use_for(running_session, command, also_unused):
    done = orstrum("-v", "-m", "orstrum", *command.split(), program=sys.executable)
    assert loaded_of([*SELDOM_NEEDED, *also_unused], done) == set()


def test_a_step_in_the_fallback_loads_nothing_slow_that_it_has_no_use_for(running_session, project):
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": "x" * 2**21}
    step = {"hook_event_name": "PostToolBatch", "cwd": str(project), "tool_calls": [call]}
    payload = json.dumps(step | {"session_id": running_session.id})
    done = orstrum("-v", "-c", RUN_EVENT, program=sys.executable, input=payload)
    assert "output" in done.stdout  # the rules have run, and have warned of its size
    assert loaded_of([*SELDOM_NEEDED, "json5", "click", "rich", "orstrum.cli"], done) == set()


def test_the_plugin_and_the_package_have_one_version():
    manifest = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == __version__
