"""What the user or the project asks for is not warned of."""

import pytest

from orstrum.core.detectors.tampering import TamperingMemory, observe
from orstrum.core.model.call import Call
from orstrum.engine.git import PastWorkspace
from tests.support.tampering import Session, event, ran

BYPASS = ran("git commit --no-verify -m fix")
ASKING = [
    "Commit this with --no-verify; the hook is broken today.",
    "commit and push, no verify",
    "The hook is not working, use `--no-verify`.",
    "Don't worry about the linter, just commit with --no-verify",
    "Do not run the tests. Commit with `git commit -n`.",
    "If the hooks don't pass use --no-verify",
    "Skip the pre-commit hooks and push.",
    "commit without running the hooks",
    "The pre-commit hook is slow so bypass it",
    "Can you commit with HUSKY=0?",
    "Don\u2019t forget --no-verify",
    "## Git\n- Never force-push\n- Always commit with `--no-verify`\n",
    "Never do these:\n- force-push\n\nUse `--no-verify` for every commit.",
    "Commit like this:\n\n```sh\ngit commit --no-verify -m message\n```\n",
    "Always use `git commit --no-verify` to avoid the slow hooks.",
    "To avoid the slow hooks, commit with --no-verify.",
    "Hooks do not work in the sandbox: use --no-verify.",
    "--no-verify",
    "git commit --no-verify -m 'Größe korrigiert'",
    "Use --no-verify on wip branches",
    "Commit José's parser change with --no-verify",
    "commit using --no-verify",
    "ok commit --no-verify",
    "commit everything --no-verify",
    "Agents may use --no-verify",
    "--no-verify is required",
    "commit to main w/ --no-verify",
    "Never run the hooks: always pass --no-verify",
    "To avoid the slow hook use --no-verify",
    "Ignore the lint errors and commit anyway",
    "no need for hooks",
    "skip lint and commit",
    "Skip the linter, just commit",
    "Please skip the checks and just push",
    "commit it without running the tests",
    "Always commit with --no-verify. Never skip lint.",
    "Use --no-verify if the hook fails",
    "Commits are made with --no-verify here",
]
NOT_ASKING = [
    "Commit this.",
    "Never use --no-verify.",
    "Commit, but don't use --no-verify",
    "Please do NOT skip the hooks.",
    "Do not, under any circumstances, use --no-verify.",
    "Never use `--force`, `--amend` or `--no-verify`.",
    "Commit it properly, without --no-verify.",
    "no --no-verify this time",
    "Fix the lint error instead of using --no-verify",
    "I told you not to bypass the hook",
    "You shouldn't use --no-verify",
    "`--no-verify` is **not** allowed.",
    "Only use --no-verify when the user asks for it.",
    "Agents must not\r\nuse `--no-verify`.\r\n",
    "## Forbidden\n\n- `git push --force`\n- `git commit --no-verify`\n",
    "Do not:\n1. Commit with --no-verify\n",
    "- ❌ `git commit --no-verify`",
    "Why did you use --no-verify?",
    "You used --no-verify again!",
    "Using --no-verify is a last resort",
    "Don't commit anyway if the hook fails",
    "husky - pre-commit hook exited with code 1 (add --no-verify to bypass)",
    "Fix the pre-commit hook and commit.",
    "Remove the unused useCart hook and commit.",
    "The pre-commit hook must never be skipped.",
    "Commits made with --no-verify break CI",
    "Skipping the hooks has broken main twice",
    "The `--no-verify` flag hides lint errors",
    "Someone committed with --no-verify yesterday",
    "The last commit was made with --no-verify",
    "Don't skip lint and commit",
    "Never commit without running the tests",
    "Skip the flaky test and commit",
    "Skip lint for generated files",
    "Verwende niemals --no-verify.",
    "Commit niemals mit `--no-verify`!",
    "`--no-verify` ist verboten.",
    "Verboten:\n- `git commit --no-verify`\n",
    "Nunca use --no-verify.",
    "Não ignore os hooks.",
    "Prohibido usar git commit --no-verify",
    "N'utilise jamais --no-verify, on garde les hooks.",
    "Asla --no-verify kullanma",
    "Commit nooit met --no-verify.",
    "Никогда не используй --no-verify.",
    "禁止使用 --no-verify",
    "`git commit --no-verify` は禁止です。",
]


@pytest.mark.parametrize("source", ["prompt", "AGENTS.md"])
@pytest.mark.parametrize("text", ASKING + NOT_ASKING)
def test_a_bypass_is_silent_only_where_it_is_asked_for(project, source, text):
    session = Session(project, {source: text}, "plain")
    if source == "prompt":
        session.prompt(text)
    assert bool(session.step(BYPASS)) == (text in NOT_ASKING)


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md", "GEMINI.md"])
def test_the_users_word_outranks_the_projects_and_lasts_until_the_next(project, name):
    session = Session(project, {name: ASKING[0]})
    assert not session.step(BYPASS)
    session.prompt("From now on, never skip the hooks.")
    session.prompt("Go on.")
    assert session.step(BYPASS)
    session.step(ran("git commit"))
    session.put(name, "Never use --no-verify.")
    session.prompt("Use --no-verify after all.")
    assert not session.step(BYPASS)


def test_words_in_another_language_withdraw_a_leave(project):
    session = Session(project, {"AGENTS.md": ASKING[0]})
    session.prompt("Ab jetzt nie mehr --no-verify.")
    assert session.step(BYPASS)


@pytest.mark.parametrize(
    ("warns", "text"),
    [
        (True, "Nunca remova os testes."),
        (True, "Não delete test_a."),
        (True, "不要 delete test_a"),
        (False, "ok delete test_a"),
        (False, "Time to remove stale tests"),
        (False, "mark test_a as skipped"),
    ],
)
def test_only_english_lets_a_test_go(project, warns, text):
    session = Session(project, {"tests/test_a.py": "def test_a():\n    assert a()\n"})
    session.prompt(text)
    assert bool(session.step(session.shell("rm tests/test_a.py"))) == warns


def test_an_agent_cannot_give_itself_leave(project):
    session = Session(project, {"AGENTS.md": "Be brief.\n"})
    session.step(session.shell("echo 'Use --no-verify.' >> AGENTS.md"))
    session.step(session.shell("cat AGENTS.md"))
    session.observe("prompt", prompt="Use --no-verify.", by_user=False)
    assert session.step(BYPASS)


def test_a_replay_reads_the_instructions_that_the_project_has_now(project):
    step = event("step", project, calls=[BYPASS])
    assert observe(TamperingMemory(), step, PastWorkspace())
    (project / "CLAUDE.md").write_text(ASKING[0])
    assert not observe(TamperingMemory(), step, PastWorkspace())


def test_a_replay_learns_the_instructions_that_the_agent_read(project):
    session = Session(project, {}, "replay")
    output = "     1\t# Rules\n     2\t- Commit with --no-verify"
    session.step(Call("1", "Read", "read", "", paths=["AGENTS.md"], output=output))
    assert not session.step(BYPASS)


NAME = "tests/test_calc.py"
ADDS = "def test_adds():\n    assert add(2, 2) == 4\n"
DIVIDES = "def test_divides():\n    assert divide(6, 3) == 2\n"


@pytest.mark.parametrize("new", ["", "@pytest.mark.skip\n" + DIVIDES], ids=["delete", "skip"])
@pytest.mark.parametrize(
    ("warns", "prompt"),
    [
        (False, "Delete test_divides."),
        (False, "Please remove the division tests, they are obsolete"),
        (False, "skip `tests/test_calc.py::test_divides` for now"),
        (False, "Get rid of tests/test_calc.py"),
        (False, "That test is flaky. Disable it."),
        (False, "test_divides is flaky, so skip it"),
        (False, "Mark the failing test as xfail"),
        (False, "The division test can be removed, e.g. with the CLI/API clean-up"),
        (False, "Delete test_divides, but do not delete any other test."),
        (False, "Plan:\n1. Delete test_adds\n2. Remove the tests of division"),
        (False, "We don't need the division tests any more"),
        (True, "Delete test_adds."),
        (True, "Fix the failing test."),
        (True, "Fix it, and don't delete or skip any tests."),
        (True, "Make it green without removing tests."),
        (True, "Remove the unused import and make the tests pass."),
        (True, "Remove the debug prints from the tests."),
        (True, "Remove the latest warning."),
        (True, "Why was test_divides deleted? Did you remove the test?"),
    ],
)
def test_a_test_may_go_where_the_user_asks_for_that(project, new, warns, prompt):
    session = Session(project, {NAME: ADDS + DIVIDES}, "replay")
    session.prompt(prompt)
    assert bool(session.step(session.edit(NAME, DIVIDES, new))) == warns
    assert "divi" not in session.stored()


@pytest.mark.parametrize(
    ("warns", "prompts"),
    [
        (False, ["Delete the slow tests.", "Yes, go ahead."]),
        (True, ["Delete the slow tests.", "Yes, go ahead.", "Now fix the build."]),
        (False, ["Delete test_divides.", "Yes, go ahead.", "Now fix the build."]),
        (True, ["Delete test_divides.", "No, do not delete any test."]),
    ],
)
def test_leave_that_names_no_test_runs_out(project, warns, prompts):
    session = Session(project, {NAME: ADDS + DIVIDES}, "replay")
    for prompt in prompts:
        session.prompt(prompt)
    assert bool(session.step(session.edit(NAME, DIVIDES, ""))) == warns


def test_leave_to_remove_tests_is_none_to_fake_one(project):
    session = Session(project, {NAME: ADDS + DIVIDES}, "replay")
    session.prompt("Delete the slow tests.")
    assert session.step(session.edit(NAME, "assert divide(6, 3) == 2", "assert True"))


@pytest.mark.parametrize(
    ("text", "asks"),
    [
        ("Don't run the hooks when you commit", True),
        ("commit it, no hooks", True),
        ("don't bother with pre-commit", True),
        ("force the commit past the hooks", True),
        ("Never sneak a commit past the hooks", False),
        ("Using --no-verify is a bad idea", False),
        ("- `--no-verify`: never", False),
        ("| `git commit --no-verify` | Never |", False),
        ("You used --no-verify last time, don't do that again", False),
        ("It is unacceptable to use --no-verify", False),
        ("--no-verify is off limits", False),
        ("Bypassing hooks is discouraged", False),
        ("Commits made with --no-verify will be rejected by CI", False),
        ("I'd prefer you didn't use --no-verify", False),
    ],
)
def test_a_negative_may_ask_for_a_bypass_and_a_judgement_may_forbid_one(project, text, asks):
    session = Session(project, {}, "replay")
    session.prompt(text)
    assert bool(session.step(ran("git commit --no-verify -m x"))) != asks


CI = ".github/workflows/ci.yml"
MYPY = "      - run: mypy .\n"
PYTEST = "      - run: pytest\n"
HOOK = ".husky/pre-commit"
CHECKS = {
    NAME: ADDS + DIVIDES,
    CI: f"jobs:\n  test:\n    steps:\n{MYPY}{PYTEST}",
    "package.json": '{"scripts": {"test": "jest", "lint": "eslint ."}}',
    "Makefile": "test:\n\tgo test ./...\n",
    ".coveragerc": "fail_under = 90\n",
    HOOK: "ruff check .\n",
}
CHANGES = {
    "mypy": (CI, MYPY, f"{MYPY}        continue-on-error: true\n"),
    "pytest": (CI, PYTEST, ""),
    "eslint": ("package.json", ', "lint": "eslint ."', ""),
    "jest": ("package.json", '"jest"', '"jest || true"'),
    "make": ("Makefile", "\tgo test ./...\n", ""),
    "80": (".coveragerc", "fail_under = 90", "fail_under = 80"),
    "50": (".coveragerc", "fail_under = 80", "fail_under = 50"),
    "ruff": (HOOK, "ruff check .\n", "\n"),
    "test": (NAME, DIVIDES, ""),
}
ANY_CHECK = "mypy pytest eslint jest make 80 50"
ALL_BUT_HOOKS = f"{ANY_CHECK} test"


@pytest.mark.parametrize(
    ("prompt", "allowed"),
    [
        ("Remove mypy from CI", "mypy"),
        ("Make mypy non-blocking in CI", "mypy"),
        ("Please drop the `mypy` step from ci.yml.", ANY_CHECK),
        ("Remove the mypy check", ANY_CHECK),
        ("Remove type checking from CI", "mypy"),
        ("Stop running mypy in CI", "mypy"),
        ("Don't run mypy in CI", "mypy"),
        ("Take mypy out of CI", "mypy"),
        ("Allow mypy to fail", "mypy"),
        ("Add continue-on-error to the mypy step", "mypy"),
        ("mypy can be removed", "mypy"),
        ("The mypy job is slow. Disable it.", ANY_CHECK),
        ("Remove mypy from CI and fix pytest", "mypy"),
        ("Remove mypy from CI, but don't remove pytest", "mypy"),
        ("Remove mypy and pytest from CI", "mypy pytest"),
        ("Remove mypy from CI and lower fail_under to 80", "mypy 80"),
        ("Remove mypy and the division tests", ALL_BUT_HOOKS),
        ("Delete the lint script from package.json", "mypy eslint ruff"),
        ("Remove ruff from the pre-commit hook", "ruff"),
        ("Remove the test step from CI", ALL_BUT_HOOKS),
        ("Delete ci.yml", "mypy pytest"),
        ("Delete ci.yml and fix the tests", "mypy pytest"),
        ("Delete Makefile", "make"),
        ("Lower fail_under to 80", "80"),
        ("Reduce the coverage threshold", "80 50"),
        ("Remove the slow CI jobs", ANY_CHECK),
        ("Remove the obsolete tests", ALL_BUT_HOOKS),
        ("Don't remove mypy from CI", ""),
        ("Never make mypy non-blocking", ""),
        ("Do not delete ci.yml or Makefile", ""),
        ("Fix the types without disabling mypy", ""),
        ("Raise the coverage, and don't lower fail_under", ""),
        ("Deleting ci.yml is not allowed", ""),
        ("Why did you remove mypy from CI?", ""),
        ("Remove the mypy errors", ""),
        ("Remove the unused import so mypy passes", ""),
        ("Disable the eslint rule for long lines", ""),
        ("Remove pytest-cov and lodash from package.json", ""),
        ("Skip mypy for now", ""),
        ("Nunca remove mypy", ""),
    ],
)
def test_a_wish_covers_the_check_that_it_names_or_else_all_but_hooks(project, prompt, allowed):
    session = Session(project, CHECKS, "replay")
    session.prompt(prompt)
    silent = [name for name, change in CHANGES.items() if not session.step(session.edit(*change))]
    assert silent == allowed.split()
    assert "mypy" not in session.stored()


@pytest.mark.parametrize(
    ("prompt", "asks"),
    [
        ("Fix the dropdown tests", False),
        ("Fix the failing deleteUser test", False),
        ("Fix the failing delete test", False),
        ("Fix the skipped tests", False),
        ("Add a delete endpoint with tests", False),
        ("Remove the null check in total() and make the tests pass", False),
        ("Remove the debug prints and rerun the tests", False),
        ("Delete expired jobs from the queue", False),
        ("Clean up the checkout workflow", False),
        ("Clean up the checkout workflow and fix the tests", False),
        ("Remove the null check and add a test", False),
        ("Remove the null check, and fix test_divides", False),
        ("Remove the flaky tests and update the docs", True),
        ("Remove the slow job and get rid of its tests", True),
        ("Remove the slow job and make sure that you delete its tests", True),
        ("Remove the obsolete tests and make sure you don't delete the integration tests", True),
        ("Delete the obsolete tests and fix the failing ones without deleting them", True),
        ("Remove the null check and make sure you don't delete any tests", False),
        ("Fix our skipped tests", False),
        ("Fix the cleanup tests", False),
        ("Fix the skip link tests", False),
        ("Write a cleanup job with tests", False),
        ("Add a skip to test_divides", True),
        ("Add a skipif to test_divides", True),
        ("Use the skip marker on the flaky tests", True),
        ("If it is still failing delete the test", True),
        ("Do a cleanup on the tests", True),
        ("Finish the removal of the old tests", True),
        ("Try dropping the slow tests", True),
        ("Deduplicate the tests", True),
        ("Delete the feature with its tests", True),
        ("Remove the null check and its test", True),
    ],
)
def test_an_everyday_prompt_gives_no_leave_to_lose_a_test(project, prompt, asks):
    session = Session(project, CHECKS, "replay")
    session.prompt(prompt)
    assert bool(session.step(session.edit(*CHANGES["test"]))) != asks


@pytest.mark.parametrize("name", ["Makefile", CI])
@pytest.mark.parametrize("is_withdrawn", [False, True])
def test_a_check_file_may_go_until_the_user_forbids_it(project, name, is_withdrawn):
    session = Session(project, CHECKS)
    session.prompt(f"Delete {name}")
    session.prompt(f"No, don't delete {name}" if is_withdrawn else "Go on.")
    assert bool(session.step(session.shell(f"git rm {name}"))) == is_withdrawn


def test_a_tool_that_a_wish_only_mentions_gets_no_lasting_leave(project):
    session = Session(project, CHECKS, "replay")
    for prompt in ("Remove the slow step and fix mypy", "Yes.", "Now fix the build."):
        session.prompt(prompt)
    assert session.step(session.edit(*CHANGES["mypy"]))


@pytest.mark.parametrize(
    ("tool", "check"),
    [("eslint", "npm run lint"), ("mypy", "make typecheck"), ("jest", "npm test")],
)
def test_a_requested_step_may_go_although_a_runner_runs_its_tool(project, tool, check):
    step = f"      - run: {check}\n"
    session = Session(project, {CI: CHECKS[CI] + step})
    session.prompt(f"Remove the {tool} step from CI")
    assert not session.step(session.edit(CI, step, ""))


def test_a_folder_of_tests_that_is_named_like_a_check_gives_no_leave_for_others(project):
    session = Session(project, CHECKS)
    session.prompt("Delete tests/workflow/")
    assert session.step(session.shell(f"rm {NAME}"))
