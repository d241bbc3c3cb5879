PYTHON ?= python3
BIN := .venv/bin
PEERS := .tools/peers
DOJO ?= .tools/agentdojo
CLIENTS ?= .tools/clients
INSTALL ?= $(BIN)/pip install
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: run models test test-all test-programs lint test-real test-clients fuzz drill eval eval-injection bench bench-peers bench-tools schema constraints

run: .venv/.installed
	@$(BIN)/handrail serve $(if $(POLICY),--policy "$$POLICY") $(if $(UPSTREAM),--upstream "$$UPSTREAM") $(if $(PORT),--port "$$PORT")

# The name models. Without them, `pytest --all` skips the tests of policies/names.yaml.
models: .venv/.installed
	$(INSTALL) --quiet --no-compile --constraint constraints.txt --editable '.[$(or $(EXTRAS),ner)]'
	$(BIN)/handrail models install policies/names.yaml

test: .venv/.installed-dev test-programs
	$(BIN)/pytest -n 4 --dist worksteal

# One step after another, even under -j, as the drill needs the cores to itself.
test-all: .venv/.installed-dev test-programs
	$(MAKE) models EXTRAS=ner,torch
	$(BIN)/pytest -n 4 --dist worksteal --all
	$(MAKE) drill ARGS="--store redis"
	$(MAKE) drill ARGS="--store local"

test-programs:
	@sh tests/install-redis.sh
	@sh tests/install-postgresql.sh
	@sh tests/install-chromium.sh
	@sh tests/install-bubblewrap.sh

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-real: .venv/.installed-dev
	$(BIN)/pytest -o addopts= -p no:langsmith_plugin --all --timeout 1800 -v -s tests/real

test-clients: .venv/.installed-dev $(CLIENTS)/.installed
	CLIENTS=$(CLIENTS) sh tests/clients/offline.sh $(BIN)/pytest -o addopts= -p no:langsmith_plugin --all -v tests/clients $(ARGS)

fuzz: .venv/.installed-dev
	FUZZ_SECONDS=$${FUZZ_SECONDS:-30} $(BIN)/pytest -o addopts= -p no:langsmith_plugin --all --timeout 0 tests/fuzz

drill: .venv/.installed-dev
	@sh tests/install-redis.sh
	@sh tests/install-postgresql.sh
	$(BIN)/python -m benchmarks.drill $(ARGS)

ifdef DATA
eval: .venv/.installed
	@$(BIN)/python -m benchmarks.evaluate $(DATA) $(if $(POLICY),--policy "$$POLICY")
else
eval: .venv/.installed-eval
	@$(BIN)/python -m benchmarks.reach $(ARGS)
endif

.venv/.installed-eval: pyproject.toml constraints.txt | $(BIN)/pip
	@$(INSTALL) --quiet --constraint constraints.txt --editable '.[eval]'
	@touch $@ .venv/.installed

eval-injection: .venv/.installed $(DOJO)/traces.json
	@$(BIN)/python -m benchmarks.injection $(DOJO)/traces.json $(ARGS)

$(DOJO)/traces.json: benchmarks/injection/export.py $(DOJO)/.installed
	@echo "Playing AgentDojo's ground truth, which takes a few minutes."
	@$(DOJO)/bin/python $< $@

$(DOJO)/.installed: benchmarks/injection/requirements.txt
	@echo "Installing AgentDojo into $(@D)."
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --requirement $<
	@touch $@

bench: .venv/.installed-dev
	@sh tests/install-redis.sh
	@sh tests/install-postgresql.sh
	$(BIN)/python -m benchmarks.run $(ARGS)

bench-peers: $(PEERS)/portkey/.installed $(PEERS)/litellm/.installed $(PEERS)/vllm-router/.installed .venv/.installed-bench
	$(BIN)/python -m benchmarks.peers $(ARGS)

bench-tools: .venv/.installed-dev
	$(BIN)/python -m benchmarks.hidden_turns

schema: .venv/.installed
	$(BIN)/handrail schema > policies/schema.json
	$(BIN)/python docs/generate.py

# Pins what is installed now. Upgrade packages in .venv first.
constraints: .venv/.installed-dev
	$(BIN)/pip freeze --exclude-editable | sed 's/+cpu$$//' > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Handrail needs Python 3.11 or later. Try: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Handrail into .venv, which takes about a minute."
	@$(INSTALL) --quiet --constraint constraints.txt --editable .
	@touch $@

.venv/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Handrail and its test tools into .venv, which takes about a minute."
	@$(INSTALL) --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@ .venv/.installed

.venv/.installed-bench: pyproject.toml constraints.txt | $(BIN)/pip
	@$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	@touch $@ .venv/.installed

$(PEERS)/portkey/.installed: benchmarks/peers/package.json
	@command -v node >/dev/null && command -v npm >/dev/null \
		|| { echo "Portkey runs on Node.js. Install node 20 or later and npm, then try again." >&2; exit 1; }
	@echo "Installing Portkey into $(@D)."
	@mkdir -p $(@D) && cp $< $(@D)
	@cd $(@D) && npm install --loglevel error --no-package-lock --ignore-scripts --no-audit --no-fund --no-update-notifier
	@touch $@

$(CLIENTS)/.installed: tests/clients/package.json
	@echo "Installing Codex, Claude Code and opencode into $(@D), which takes 1.1 GB."
	@mkdir -p $(@D) && cp $< $(@D)
	@cd $(@D) && npm install --loglevel error --no-package-lock --ignore-scripts --no-audit --no-fund --no-update-notifier
	@touch $@

$(PEERS)/%/.installed: benchmarks/peers/%.txt
	@echo "Installing $* into $(@D), which takes up to two minutes."
	@$(PYTHON) -m venv $(@D)
	@$(@D)/bin/pip install --quiet --requirement $<
	@touch $@
