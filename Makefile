# Each target sets up .venv first. PYTHON names the interpreter to make it from: 3.11 to 3.14.
PYTHON ?= python3
PIP ?= .venv/bin/pip
RUN = . scripts/offline.sh && PATH="$(CURDIR)/.venv/bin:$$PATH:$(CURDIR)/.tools/bin"

# tests/conftest.py forms the groups, and puts the longest first.
PYTEST = $(RUN) pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder --durations 20

.PHONY: install demo test test-cluster test-release test-slow cluster-tools release-tools lint

install: .venv/installed

.venv/installed: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	$(PIP) install --quiet --editable '.[dev,dedupe]'
	touch $@

demo: install
	$(RUN) python jobs/sweep.py jobs/demo.yaml
	$(RUN) python jobs/sweep.py jobs/demo-table.yaml

test: install
	scripts/install-tools.sh chromium
	$(PYTEST) -m 'not slow' --ignore tests/cluster --ignore tests/release

# Several nodes, the autoscaler, S3, GCS, servers of MLflow and of a language model, and faults.
test-cluster: install cluster-tools
	$(PYTEST) tests/cluster

# The README's commands, the notebooks, and the package in new environments.
test-release: install release-tools
	$(PYTEST) tests/release

# All that `make test` leaves out: both of those, and the tests marked slow. One fills the time that another waits.
test-slow: install cluster-tools release-tools
	$(PYTEST) -m slow

cluster-tools:
	scripts/install-tools.sh chromium
	scripts/install-tools.sh minio
	scripts/install-tools.sh llama-server

release-tools:
	scripts/install-tools.sh python3.14

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
