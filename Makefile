BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# An existing environment keeps its interpreter until PYTHON names another version.
PYTHON ?= $(firstword $(wildcard $(BIN)/python $(BIN)/python.exe) \
	$(foreach name,python3.14 python3.15,$(shell $(name) -c "print('$(name)')" 2>/dev/null)) python3)

.PHONY: run test lint install install-dev

run: install
	@$(BIN)/eyeline

test: install-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

install install-dev:
	@"$(PYTHON)" -c "" 2>/dev/null || { echo "$(PYTHON) cannot be run; install Python 3.14 or later, or set PYTHON" >&2; exit 1; }
	@"$(PYTHON)" packaging/create_environment.py $(if $(filter install-dev,$@),--dev)
