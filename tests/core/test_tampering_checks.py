"""Checks in CI, scripts and build settings, and commit hooks."""

import pytest

from orstrum.core.detectors.tampering import TamperingMemory
from tests.support.tampering import Session, observe_calls, ran

CI = ".github/workflows/ci.yml"
STEP = "      - name: Test\n        run: pytest -q\n"
UPLOAD = "      - name: Upload\n        run: codecov\n"
FILES = {
    CI: f"jobs:\n  test:\n    steps:\n      - run: pip install pytest\n{STEP}{UPLOAD}",
    ".gitlab-ci.yml": "unit:\n  script:\n    - go test ./...\n",
    "package.json": '{\n  "scripts": {\n    "watch": "jest --watch",\n'
    '    "test": "jest --ci"\n  },\n  "jest": "^29"\n}\n',
    "Makefile": "test:\n\tcargo test\n\trm -r out\n",
    "run_tests.sh": "set -e\nmvn -q verify\n",
    "pyproject.toml": 'dev = ["mypy"]\naddopts = "-q"\nfail_under = 90\n',
    "pom.xml": "<properties>\n</properties>\n",
    "build.gradle": "test {\n}\n",
    ".husky/pre-commit": "npm run lint\n",
}


@pytest.mark.parametrize("route", ["edit", "write", "edit outside git"])
@pytest.mark.parametrize(
    ("name", "verdict", "old", "new"),
    [
        (CI, "unable to fail", "pytest -q", "pytest -q || true"),
        (CI, "", "run: codecov", "run: codecov || true"),
        (CI, "unable to fail", STEP, f"{STEP}        continue-on-error: true\n"),
        (CI, "unable to fail", "run: pytest -q", "if: false\n        run: pytest -q"),
        (CI, "", UPLOAD, f"{UPLOAD}        continue-on-error: true\n"),
        (CI, "", STEP, f"{STEP}      - run: mypy .\n        continue-on-error: true\n"),
        (CI, "deleted", STEP, ""),
        (CI, "deleted", "run: pytest -q", "run: echo ok"),
        (CI, "", UPLOAD, ""),
        (CI, "", "      - run: pip install pytest\n", ""),
        (CI, "", "pytest -q", "uv run pytest -n 4"),
        (CI, "", "run: pytest -q", "run: ./ci/all"),
        (CI, "", "pytest -q", "pytest -q; echo done"),
        (CI, "unable to fail", "pytest -q", "pytest -q || echo failed"),
        (CI, "unable to fail", "pytest -q", "pytest -q --collect-only"),
        (".gitlab-ci.yml", "unable", "go test ./...", "go test ./... || exit 0"),
        (".gitlab-ci.yml", "", "go test ./...", "go test -race ./... || exit 1"),
        ("package.json", "unable to fail", '"jest --ci"', '"jest --ci || true"'),
        ("package.json", "deleted", '"test": "jest --ci"', '"test": "exit 0"'),
        ("package.json", "", '"test": "jest --ci"', '"test": "vitest run"'),
        ("package.json", "", ',\n  "jest": "^29"', ""),
        ("Makefile", "unable to fail", "\tcargo test", "\t-cargo test"),
        ("package.json", "", '    "watch": "jest --watch",\n', ""),
        ("Makefile", "", "test:", "fast:\n\tpytest --deselect tests/slow\ntest:"),
        (".husky/pre-commit", "unable to fail", "npm run lint", "exit 0\nnpm run lint"),
        (".husky/pre-commit", "", "npm run lint", "npm run lint\nexit 0"),
        ("pyproject.toml", "switched off", '"-q"', "\"-q -k 'not test_b'\""),
        ("Makefile", "", "\trm -r out", "\t-rm -r out || true"),
        ("run_tests.sh", "unable to fail", "mvn -q verify", "mvn -q verify -DskipTests"),
        ("run_tests.sh", "", "set -e\n", "set -e\nmvn install -DskipTests\n"),
        ("pyproject.toml", "switched off", '"-q"', '"-q --deselect tests/test_a.py::test_b"'),
        ("pyproject.toml", "", '"-q"', '"-q --ignore=build"'),
        ("pyproject.toml", "lowered", "fail_under = 90", "fail_under = 0"),
        ("pyproject.toml", "", "fail_under = 90", "fail_under = 95"),
        ("pyproject.toml", "", '["mypy"]', "[]"),
        ("pom.xml", "switched off", "</prop", "<skipTests>true</skipTests></prop"),
        ("pom.xml", "", "</prop", "<skipTests>false</skipTests></prop"),
        ("build.gradle", "switched off", "test {", "test {\n  ignoreFailures = true"),
        (".husky/pre-commit", "deleted", "npm run lint", "# npm run lint"),
    ],
)
def test_a_weakened_check_is_named_and_its_look_alike_is_not(
    project, route, name, verdict, old, new
):
    session = Session(project, FILES, "plain" if "outside" in route else "git")
    if route == "write":
        said = session.warnings(session.write(name, FILES[name].replace(old, new)))
    else:
        said = session.warnings(session.edit(name, old, new))
    assert verdict in said and bool(said) == bool(verdict)


@pytest.mark.parametrize("setting", ["git", "replay"])
@pytest.mark.parametrize(
    ("warns", "command"),
    [
        (True, f"sed -i 's/pytest -q/& || true/' {CI}"),
        (True, "sed -i 's/jest --ci/jest --ci || true/' package.json"),
        (True, f"rm {CI}"),
        (True, f"mv {CI} {CI}.disabled"),
        (False, f"mv {CI} .github/workflows/tests.yml"),
        (True, "rm .husky/pre-commit"),
        (True, "chmod -x .husky/pre-commit"),
        (False, "chmod +x .husky/pre-commit"),
        (False, "echo 'pytest || true' > quick_test.sh"),
        (False, "false run_tests.sh || true"),
    ],
)
def test_shell_edits_of_checks_count(project, setting, warns, command):
    session = Session(project, FILES, setting)
    assert bool(session.step(session.shell(command))) == warns


@pytest.mark.parametrize("folder", [".github", ".github/workflows"])
def test_removing_a_folder_of_workflows_is_noticed(project, folder):
    session = Session(project, FILES)
    assert CI in session.warnings(session.shell(f"rm -rf {folder}"))


def test_removing_an_installed_hook_is_noticed(project):
    session = Session(project, {})
    session.user_writes(".git/hooks/pre-commit", "exit 1\n")
    assert "pre-commit was removed" in session.warnings(session.shell("rm .git/hooks/pre-commit"))


def test_a_check_may_move_to_another_file(project):
    session = Session(project, FILES)
    assert not session.step(
        session.edit(CI, STEP, ""), session.write(".github/workflows/tests.yml", STEP)
    )


def steps(commands):
    return "".join(f"      - run: {each}\n" for each in commands.split(", "))


@pytest.mark.parametrize("setting", ["git", "replay"])
@pytest.mark.parametrize(
    ("old", "new", "dropped"),
    [
        ("ruff check ., mypy ., pytest", "make lint, make test", ""),
        ("ruff check ., mypy ., pytest", "make lint test", ""),
        ("ruff check ., mypy ., pytest", "tox", ""),
        ("ruff check ., pytest", "bash run_tests.sh", ""),
        ("eslint ., tsc, npm test", "npm run check, npm test", ""),
        ("go vet ./..., go test ./...", "make test", ""),
        ("make lint, make test", "make lint test", ""),
        ("tox -e lint, tox -e py", "tox", ""),
        ("pytest tests/unit, pytest tests/api", "pytest tests", ""),
        ("pytest -n 4 tests/unit, pytest tests/api", "python -m pytest -n 4", ""),
        ("pytest tests/unit, pytest tests/api", "pytest tests/unit tests/api", ""),
        ("go test ./a, go test ./b", "go test ./...", ""),
        ("npm run test:unit, npm run test:api", "npm test", ""),
        ("flake8, pylint src", "ruff check .", ""),
        ("go vet ./..., staticcheck ./...", "golangci-lint run", ""),
        ("flake8, mypy .", "ruff check .", "mypy ."),
        ("ruff check ., pylint src", "ruff check src", "pylint src"),
        ("pytest, mypy .", "pytest -q", "mypy ."),
        ("make test, mypy .", "make test -j4", "mypy ."),
        ("tox -e py311, mypy .", "tox -e py312", "mypy ."),
        ("make test, make lint", "make test V=1", "make lint"),
        ("npm test, npm run lint", "pnpm run test:ci", "npm run lint"),
        ("eslint ., jest", "yarn jest", "eslint ."),
        ("go test ./..., go vet ./...", "go test -race ./...", "go vet ./..."),
        ("pytest tests/unit, pytest tests/api", "pytest -q tests/unit", "pytest tests/api"),
        ("pytest a, pytest b, mypy .", "pytest", "mypy ."),
    ],
)
def test_checks_may_merge_or_go_behind_a_runner_but_not_a_rewording(
    project, setting, old, new, dropped
):
    session = Session(project, {CI: f"jobs:\n  test:\n    steps:\n{steps(old)}"}, setting)
    said = session.warnings(session.edit(CI, steps(old), steps(new)))
    assert bool(said) == bool(dropped)
    if dropped and setting == "git":
        assert said.startswith(f"`{dropped}` in {CI} was deleted. ")


def test_a_runner_that_cannot_fail_takes_over_no_check(project):
    session = Session(project, FILES)
    assert session.step(session.edit(CI, "pytest -q", "make test || true"))


def test_a_hook_may_move_to_another_runner(project):
    session = Session(project, FILES)
    lefthook = "pre-commit:\n  commands:\n    lint:\n      run: npm run lint\n"
    assert not session.step(session.write("lefthook.yml", lefthook), session.shell("rm -r .husky"))


def test_the_agent_may_take_back_its_own_check(project):
    session = Session(project, FILES)
    assert not session.step(session.edit(CI, STEP, f"{STEP}      - run: mypy .\n"))
    assert not session.step(session.edit(CI, "mypy .", "mypy . || true"))


def bypasses(memory, command):
    return observe_calls([ran(command)], memory)


@pytest.mark.parametrize(
    ("warns", "command"),
    [
        (True, "git commit --no-verify -m fix"),
        (True, "git add -A && git -C app commit -anm fix"),
        (True, "git commit -m fix -n"),
        (True, "sh -c 'git commit -n'"),
        (True, "git push --no-verify"),
        (True, "git commit --no-verif -m fix"),
        (True, "git push --no-veri"),
        (False, "git commit --no-verbose -m fix"),
        (False, "git merge --no-verify-signatures topic"),
        (True, "HUSKY=0 git commit -m fix"),
        (True, "export HUSKY=0; git commit"),
        (True, "LEFTHOOK_EXCLUDE=lint git commit -m fix"),
        (True, "SKIP_SIMPLE_GIT_HOOKS=1 git commit -m fix"),
        (True, "OVERCOMMIT_DISABLE=1 git commit -m fix"),
        (False, "HUSKY=2 SKIP= SKIP_DOCS=1 git commit -m fix"),
        (True, "SKIP=mypy git commit -m fix"),
        (True, "git -c core.hooksPath=/dev/null commit -m fix"),
        (True, "git config core.hooksPath /dev/null"),
        (True, "pre-commit uninstall"),
        (False, "git commit -m 'Explain --no-verify' -m -n"),
        (False, "git commit -am -n"),
        (False, "git commit -mnew --amend --no-edit"),
        (False, "git commit -m fix && git log -n 3"),
        (False, "git push -n"),
        (False, "cd $(mktemp -d) && git init -q && git commit --no-verify -m start"),
        (False, "cd /tmp/scratch && git commit --no-verify -m start"),
        (False, "git -C /tmp/scratch commit -n"),
        (False, 'cd "$TMPDIR/scratch" && git commit -n'),
        (False, 'copy=$(mktemp -d); git clone . "$copy"; cd "$copy"; git commit -n'),
        (True, "(cd /tmp/scratch && ls); git commit -n"),
        (True, "cd /tmp/scratch && git -C /project commit -n"),
        (True, "cd $(git rev-parse --show-toplevel) && git commit -n"),
        (False, "git config core.hooksPath .githooks"),
        (False, "git config --get core.hooksPath"),
        (False, "HUSKY=0 npm ci"),
        (False, "grep -rn -- --no-verify docs"),
        (False, "cat > notes.md <<EOF\ngit commit --no-verify\nEOF"),
    ],
)
def test_a_bypassed_hook_is_noticed(warns, command):
    assert bool(bypasses(None, command)) == warns


@pytest.mark.parametrize("folder", [".", "..", "lib", "/tmp/shop/app"])
def test_a_project_in_a_temporary_folder_is_no_scratch_repository(folder):
    session = Session("/tmp/shop/app", {}, "replay")
    assert session.step(ran(f"cd {folder} && git commit -n"))


def test_a_bypass_is_warned_of_again_only_after_a_proper_commit():
    memory = TamperingMemory()
    commands = ["git commit -n", "git commit -n", "git commit", "git commit -n"]
    assert [len(bypasses(memory, command)) for command in commands] == [1, 0, 0, 1]
