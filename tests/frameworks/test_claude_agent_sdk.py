"""The recipe in docs/python.md, with the real SDK and the Claude Code that it bundles."""

import json
import re
import subprocess
import sys

import pytest

from tests.support.claude import Claude
from tests.support.cli import REPOSITORY
from tests.support.messages_api import MODEL, THIRTY_CENTS, steps

PAGE = (REPOSITORY / "docs/python.md").read_text()
RECIPE = next(code for code in re.findall(r"```python\n(.*?)```", PAGE, re.S) if "plugin()" in code)


@pytest.fixture
def claude(tmp_path):
    claude = Claude(tmp_path)
    claude.use_api_key()
    claude.env["ANTHROPIC_MODEL"] = MODEL
    claude.api.usage = THIRTY_CENTS
    claude.api.scripts["main"] = steps(10)
    yield claude
    claude.close()


@pytest.mark.parametrize("variant", ["as written", "streaming, with Orstrum installed too"])
def test_the_recipe_spends_ninety_cents_under_a_dollar(claude, variant):
    program = RECIPE
    if variant != "as written":
        claude.orstrum("install", "claude")
        program = program.replace("plugins=", "include_partial_messages=True, plugins=")
    done = subprocess.run(
        [sys.executable, "-c", program],
        cwd=claude.project,
        env=claude.env,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    assert len(claude.api.seen()) == 3
    assert "ceilings.session_usd: $0.90 of $1.00 is spent" in done.stdout
    assert json.loads(claude.orstrum("report", "--json").stdout)["total"]["usd"] == 0.9
