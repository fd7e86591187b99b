"""The prompt and the end of a turn reach the tampering rules in each other program."""

from tests.support.cli import write


def test_only_the_test_that_the_user_did_not_name_is_reported_as_the_turn_ends(host):
    for name in ("asked", "unasked"):
        write(host.project / f"test_{name}.py", f"def test_{name}():\n    assert {name}()\n")
    with host.interactive([host.shell("rm test_asked.py test_unasked.py")]) as terminal:
        terminal.wait(host.ready)
        terminal.send("Delete test_asked.py")
        terminal.wait("an existing test was deleted. Review")

    assert not list(host.project.glob("test_*"))
    assert len(host.api.requests) == 2
