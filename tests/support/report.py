"""Running `orstrum report` in the test's own process."""

import json

from click.testing import CliRunner

from orstrum.cli.main import cli


def report(*words, code=0):
    result = CliRunner().invoke(cli, ["report", *map(str, words)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.output if code else result.stdout


def data(*words):
    return json.loads(report("--json", *words))


def usd(*words):
    return {row["key"]: row["usd"] for row in data(*words)["rows"]}


def flowed(text):
    return " ".join(text.split())
