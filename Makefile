PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
SERVICES ?= .services
export PATH := $(abspath $(VENV))/bin:$(PATH):$(abspath $(SERVICES))/bin
export IMAGES

.PHONY: demo test lint cluster benchmark services

demo: $(VENV)/installed
	$(VENV)/bin/scenedex demo $${IMAGES:+"$$IMAGES"}

test: $(VENV)/installed-test services
	@$(VENV)/bin/python -m compileall -q orchestrator workers storage
	$(VENV)/bin/pytest -n 2 --dist worksteal

lint: $(VENV)/installed-test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

cluster: $(VENV)/installed-test services .env
	$(VENV)/bin/python scripts/cluster.py

benchmark: $(VENV)/installed-test $(VENV)/installed-bench services
	$(VENV)/bin/python benchmarks/run.py $(ARGS)

services:
	@sh scripts/install-services.sh "$(SERVICES)"

.env:
	@test -d "$$IMAGES" || { echo "Name your images: make $(MAKECMDGOALS) IMAGES=/your/folder"; exit 2; }
	@umask 077; for name in REDIS_PASSWORD MINIO_PASSWORD SCENEDEX_TOKEN; do \
		echo "$$name=$$($(PYTHON) -c 'import secrets; print(secrets.token_hex(16))')"; done > $@
	@echo "IMAGES='$$(cd "$$IMAGES" && pwd -P)'" >> $@

$(VENV)/bin/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/pip install --quiet --editable .
	@touch $@

$(VENV)/installed-%: pyproject.toml | $(VENV)/bin/python
	$(VENV)/bin/pip install --quiet --editable ".[$*]"
	@touch $@
