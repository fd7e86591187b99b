"""Imports point one way."""

import ast
import json

from orstrum import __version__, hosts
from tests.support.cli import REPOSITORY

LAYERS = [
    {"colours", "errors", "paths", "posix", "processes", "variables", "invocation", "__init__"},
    {"core"},
    {"hosts", "store", "policy", "team"},
    {"engine"},
    {"queries", "telemetry"},
    {"run"},
    {"hook", "cli", "guard", "__main__"},
]
SOURCES = sorted((REPOSITORY / "orstrum").rglob("*.py"))


def layer(part):
    return next(rank for rank, parts in enumerate(LAYERS) if part in parts)


def imports(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for file in SOURCES:
        own = file.relative_to(REPOSITORY / "orstrum").parts[0].removesuffix(".py")
        for name in imports(file):
            if name.startswith("orstrum.") and name != "orstrum.__version__":
                assert layer(name.split(".")[1]) <= layer(own), f"{file} imports {name}"


def test_the_core_reaches_no_file_or_process_and_names_no_host():
    for file in (REPOSITORY / "orstrum/core").rglob("*.py"):
        outside = {"os", "sys", "pathlib", "sqlite3", "subprocess", "io"}
        assert not outside & set(imports(file)), file
        tree = ast.parse(file.read_text())
        words = {node.value for node in ast.walk(tree) if isinstance(node, ast.Constant)}
        # A model's family can share a host's name.
        assert file.stem in ("table", "model_ids") or not words & set(hosts.NAMES), file


def test_the_plugin_and_the_package_have_one_version():
    manifest = json.loads((REPOSITORY / ".claude-plugin/plugin.json").read_text())
    assert manifest["version"] == __version__
