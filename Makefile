PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: run test test-cloud lint bench

run: $(VENV)/.app
	$(BIN)/streamlit run app.py --server.address 127.0.0.1 $(FLAGS)

test: $(VENV)/.checks
	$(BIN)/pytest $(FLAGS)

# The versions that Streamlit Community Cloud installs.
test-cloud:
	$(MAKE) test PYTHON=python3.14 VENV=.venv-cloud PINS='"pyarrow==24.*"' FLAGS="--ignore tests/browser $(FLAGS)"

lint: $(VENV)/.checks
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.checks
	$(BIN)/python -m benchmarks.engine
	$(BIN)/python -m benchmarks.calibration
	$(BIN)/python -m benchmarks.reading

# Also bench-validation and, with Chromium, bench-startup, -interaction, -pages, -classroom, -memory and -memory_budget.
bench-%: $(VENV)/.checks
	$(BIN)/python -m benchmarks.$*

$(VENV)/.app: requirements.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' || { \
		echo "GDA Dashboard needs Python 3.14 or later; $(PYTHON) is $$($(PYTHON) --version 2>&1)." >&2; \
		echo "Install Python 3.15, then run: make $(MAKECMDGOALS) PYTHON=python3.15" >&2; exit 1; }
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install --quiet -r requirements.txt $(PINS)
	touch $@

$(VENV)/.checks: $(VENV)/.app pyproject.toml
	$(BIN)/pip install --quiet --editable ".[test,lint]" $(PINS)
	touch $@
