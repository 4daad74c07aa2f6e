# Each target sets up what it needs in .venv. It takes only Python 3.11+ and make.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint lint-platforms test-verifiers test-trl test-training-example test-openai-2

run: .venv/.installed
	$(BIN)/arena run -c examples/baselines.yaml -o runs
	$(BIN)/arena report runs -o runs/report.html

test: .venv/.installed-dev
	$(BIN)/python -m pytest -n 3 --dist worksteal

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

lint-platforms: .venv/.installed-dev
	$(BIN)/mypy --strict --platform win32
	$(BIN)/mypy --strict --platform darwin

test-trl: ALSO := tests/agents/test_hugging_face.py -k 'not the_example'
test-verifiers test-trl: test-%: .venv-%/.installed
	.venv-$*/bin/python -m pytest -m opt_in tests/integrations/test_$*.py $(ALSO)

test-training-example: .venv-trl/.installed
	.venv-trl/bin/python -m pytest -s -m opt_in tests/integrations/test_trl.py -k the_example

test-openai-2: .venv-verifiers/.installed
	.venv-verifiers/bin/python -m pytest tests/agents --ignore tests/agents/command

# These libraries pin versions that constraints.txt rules out, so each has an environment of its own.
.venv-trl/.installed: MORE := torch==2.13.0
.venv-verifiers/.installed: MORE := -e environments/chess-puzzles resvg-py
.venv-verifiers/.installed .venv-trl/.installed: .venv-%/.installed: pyproject.toml
	$(PYTHON) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --disable-pip-version-check \
		-e '.[$*]' hypothesis pytest pytest-asyncio pytest-timeout $(MORE)
	touch $@

.venv/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv || { rm -f $@; exit 1; }

.venv/.installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) -e .
	touch $@

.venv/.installed-dev: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(INSTALL) -e '.[dev]'
	touch $@ .venv/.installed
