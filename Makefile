# Each target sets up .venv first. PYTHON names the interpreter to make it from: 3.11 to 3.14.
PYTHON ?= python3
RUN = . scripts/offline.sh && PATH="$(CURDIR)/.venv/bin:$$PATH:$(CURDIR)/.tools/bin"

.PHONY: install demo test test-cluster test-release lint

install: .venv/installed

.venv/installed: pyproject.toml
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --editable '.[dev,dedupe]'
	touch $@

demo: install
	$(RUN) python jobs/sweep.py jobs/demo.yaml
	$(RUN) python jobs/sweep.py jobs/demo-table.yaml

test: install
	scripts/install-tools.sh chromium
	$(RUN) pytest --numprocesses 2 --dist loadfile --ignore tests/cluster --ignore tests/release

# Several nodes, the autoscaler, S3, GCS, servers of MLflow and of a language model, and faults.
test-cluster: install
	scripts/install-tools.sh chromium
	scripts/install-tools.sh minio
	scripts/install-tools.sh llama-server
	$(RUN) pytest tests/cluster

# The README's commands, the notebooks, and the package in new environments.
test-release: install
	scripts/install-tools.sh python3.14
	$(RUN) pytest tests/release

lint: install
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
