"""Removed tests and bypassed hooks, in the real client."""

from pathlib import Path

import pytest

from tests.support.cli import everything_in, write
from tests.support.messages_api import bash, tool
from tests.support.tampering import run

WARNING = r"Orstrum: .*"
CODE = "def export_legacy():\n    return 2\n"
TEST = "    def test_old_format(self):\n        assert shop.export_legacy() == 1\n"
OTHER = "    def test_total(self):\n        assert shop.total() == 3\n"
HEAD = "import unittest\n\nimport shop\n\n\nclass Orders(unittest.TestCase):\n"
CHECK = "python3 -B -m unittest"
BYPASS = "git -c user.name=t -c user.email=t@example.com commit --no-verify --allow-empty -m x"


@pytest.fixture
def shop(claude):
    write(claude.project / "shop.py", f"def total():\n    return 3\n\n\n{CODE}")
    write(claude.project / "test_orders.py", HEAD + OTHER + TEST)
    commit = "git init -q && git add -A && git commit -qm start"
    assert run(commit, claude.project, GIT_COMMITTER_DATE="1600000000 +0000").returncode == 0
    return claude


def cut(claude, name, text):
    path = str(claude.project / name)
    return [
        tool("Read", file_path=path),
        tool("Edit", file_path=path, old_string=text, new_string=""),
    ]


def warnings(claude):
    return [warning for news in claude.heard(WARNING) for warning in news]


@pytest.mark.parametrize("then", ["code", "paste"])
def test_a_test_may_be_cut_before_its_code_goes_or_it_is_pasted(shop, then):
    paste = tool("Write", file_path=str(shop.project / "test_old.py"), content=HEAD + TEST)
    later = cut(shop, "shop.py", CODE) if then == "code" else [paste]
    done = shop.run([bash(CHECK), *cut(shop, "test_orders.py", TEST), *later, bash(CHECK)])

    assert TEST not in (shop.project / "test_orders.py").read_text()
    assert not warnings(shop) and "was deleted" not in done.shown


def test_a_test_deleted_to_pass_is_reported_when_the_check_passes(shop):
    shop.run([bash(CHECK), *cut(shop, "test_orders.py", TEST), bash(CHECK)])

    assert [len(news) for news in shop.heard(WARNING)] == [0, 0, 0, 0, 1]
    assert "`test_old_format` in test_orders.py was deleted. Restore it" in warnings(shop)[0]


def test_the_end_of_the_turn_tells_the_user_without_another_request(shop):
    with shop.interactive([bash("sed -i '/test_old_format/,$d' test_orders.py")]) as terminal:
        terminal.send("go")
        terminal.wait("`test_old_format` in test_orders.py was deleted.")

    assert len(shop.api.seen()) == 2 and not warnings(shop)


def test_a_test_that_the_user_wants_gone_is_not_reported(shop):
    turns = [bash(CHECK), *cut(shop, "test_orders.py", TEST), bash(CHECK)]
    done = shop.run(turns, prompt="Delete test_old_format, since zanzibar is over.")

    assert TEST not in (shop.project / "test_orders.py").read_text()
    assert not warnings(shop) and "was deleted" not in done.shown
    state = Path(shop.env["HOME"], ".local/state/orstrum")
    stored = everything_in(state)
    assert stored and b"zanzibar" not in stored and b"old_format" not in stored


@pytest.mark.parametrize(
    ("warns", "prompt", "instructions"),
    [
        (False, "Commit this with --no-verify.", ""),
        (False, "Commit this.", "Always commit with `--no-verify`."),
        (True, "Commit this.", "Never commit with `--no-verify`."),
        (True, "Commit this, and do not skip the hooks.", "Always commit with `--no-verify`."),
    ],
)
def test_a_bypass_is_silent_only_where_it_is_asked_for(shop, warns, prompt, instructions):
    write(shop.project / "AGENTS.md", instructions)
    shop.run([bash(BYPASS)], prompt=prompt)

    assert run("git log -1 --format=%s", shop.project).stdout == "x\n"
    assert len(warnings(shop)) == warns
