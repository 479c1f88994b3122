# Each target sets up .venv first. PYTHON names the interpreter to make it from: 3.11 or later.
PYTHON ?= python3
RUN = . scripts/offline.sh && PATH="$(CURDIR)/.venv/bin:$$PATH"

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable '.[dev,dedupe]'
	touch $@

demo: install
	$(RUN) python jobs/sweep.py jobs/demo.yaml

test: install
	$(RUN) pytest

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
