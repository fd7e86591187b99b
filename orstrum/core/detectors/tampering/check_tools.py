"""The programs that check code, by what they check."""

TEST_RUNNERS = ("pytest", "unittest", "tox", "nox", "jest", "vitest", "mocha", "playwright")
TYPE_CHECKERS = ("mypy", "pyright", "tsc")
LINTERS = ("ruff", "flake8", "pylint", "eslint", "staticcheck")
