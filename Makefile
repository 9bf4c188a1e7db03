PYTHON ?= python3
BIN := .venv/bin
CORE := .venv/.core
INSTALLED := .venv/.installed
REFUSED := $(BIN)/moorage apply --sandbox examples/clickhouse.yaml --set cluster.shardCount=1
# On a terminal, pip shows its progress.
INSTALL := $(BIN)/pip install $$(test -t 1 || echo --quiet) --constraint constraints.txt

.PHONY: demo test long lint charts upstream mutants docs picture live e2e chaos bench bench-first-minute bench-scale

demo: $(CORE)
	$(BIN)/moorage apply --sandbox --yes examples/clickhouse.yaml
	@echo
	@echo "Now ask for one shard less. That would lose rows, so moorage refuses:"
	@echo "$(REFUSED)"
	@$(REFUSED); test $$? = 3
	@echo
	@echo "To go on, put moorage on your PATH:"
	@echo "  . $(BIN)/activate"
	@echo "See what is installed:"
	@echo "  moorage status --sandbox"
	@echo "Write a manifest of your own:"
	@echo "  moorage init KubernetesTemporal > temporal.yaml"
	@echo "Deploy to the real cluster of your kubectl context (it asks first):"
	@echo "  moorage apply examples/altinity-operator.yaml examples/clickhouse.yaml"
	@echo "Stop the sandbox:"
	@echo "  moorage sandbox down"

# Three workers keep two cores busy, since tests often wait for a server.
test: $(INSTALLED)
	$(BIN)/pytest -q -n 3 --dist loadfile -m "not long"

long: $(INSTALLED)
	$(BIN)/pytest -q -n 2 --dist loadfile -m long

charts: $(INSTALLED)
	$(BIN)/python -m tests.support.pull_charts

upstream: charts
	$(BIN)/python -m tests.support.fetch_upstream

mutants: $(INSTALLED)
	$(BIN)/python -m tests.mutants

docs: $(INSTALLED)
	$(BIN)/python -m tests.docs.reference_pages

picture: $(INSTALLED)
	$(BIN)/python -m tests.docs.picture

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks.compare

bench-first-minute: $(INSTALLED)
	$(BIN)/python -m benchmarks.first_minute

bench-scale: $(INSTALLED)
	$(BIN)/python -m benchmarks.compare --only scale

live: $(INSTALLED)
	$(BIN)/python -m tests.live $(if $(AREA),--area "$(AREA)")

e2e: $(INSTALLED)
	$(BIN)/python -m tests.e2e "$(CLUSTER)" $(PARTS)

chaos: $(INSTALLED)
	$(BIN)/python -m tests.engine.chaos

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tests.programs.shellcheck

# The demo imports a small part of what is installed, so Python compiles that part on first use.
$(CORE): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing moorage into .venv"
	@$(INSTALL) --no-compile --editable .
	@touch $@

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	@echo "Installing moorage, its extras and the test tools into .venv"
	@$(INSTALL) --editable '.[dev,azure,pulumi]'
	$(BIN)/python -m compileall -q src
	@touch $(CORE) $@
