PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
FRAMEWORKS := $(VENV)-frameworks
ADAPTERS := $(addprefix orstrum/guard/,langchain.py openai_agents.py pydantic_ai.py)
# A few tests take a thousand times as long as most, so a worker that is done takes over from another.
PYTEST := $(BIN)/pytest -n auto --dist worksteal

.PHONY: demo-team test-team demo test test-hosts test-frameworks lint bench picture

demo: $(READY)
	@$(BIN)/orstrum demo

test: $(READY) tests/programs/claude/node_modules
	$(PYTEST) --ignore=tests/other_hosts --ignore=tests/team

test-hosts: $(READY) tests/programs/others/node_modules
	$(PYTEST) tests/other_hosts

# One process, since importing the frameworks takes longer than their tests do.
test-frameworks: $(FRAMEWORKS)/.ready
	$(BIN)/mypy --python-executable $(FRAMEWORKS)/bin/python --cache-dir $(FRAMEWORKS)/mypy $(ADAPTERS)
	$(FRAMEWORKS)/bin/pytest tests/frameworks

# These two start a throwaway PostgreSQL, whose programs must be installed.
test-team: $(READY) tests/programs/claude/node_modules tests/programs/others/node_modules
	$(PYTEST) tests/team

demo-team: $(READY)
	@$(BIN)/python -m scripts.demo_team

picture: $(READY) tests/programs/claude/node_modules
	$(BIN)/python -m scripts.generate_picture

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY) tests/programs/claude/node_modules tests/programs/ccusage/node_modules
	$(BIN)/python -m benchmarks $(ONLY)

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

$(FRAMEWORKS)/.ready: $(READY) tests/frameworks/requirements.txt
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(FRAMEWORKS)
	$(BIN)/uv pip install --quiet --python $(FRAMEWORKS)/bin/python --editable . \
		--requirements tests/frameworks/requirements.txt
	@touch $@

# Without npm, the tests that need these programs skip and say why.
tests/programs/%/node_modules: tests/programs/%/package.json
	@if command -v npm >/dev/null; then \
		cd $(@D) && npm install --ignore-scripts --no-package-lock --no-audit --no-fund && \
		touch node_modules; \
	else echo "npm is missing, so $(@D) is not installed."; fi
