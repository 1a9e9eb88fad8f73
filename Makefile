PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# .ci/run reads this line.
BIOME_VERSION := 2.4.10
BIOME ?= $(firstword $(wildcard .tools/bin/biome) biome)
# Tests often wait, so more of them run at once than there are cores.
TESTS_AT_ONCE ?= 4

.PHONY: serve photos demo test test-slow lint bench accuracy statistics lock

serve: $(VENV)/.runtime
	$(BIN)/kcnrc serve $(ARGS)

photos: $(VENV)/.dev
	$(BIN)/python -m devtools.sample_photos

demo: $(VENV)/.dev
	$(BIN)/python -m devtools.demo

test: $(VENV)/.dev
	$(BIN)/pytest -n $(TESTS_AT_ONCE) -m "not slow" $(ARGS)

test-slow: $(VENV)/.dev
	$(BIN)/pytest -n $(TESTS_AT_ONCE) -m slow $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	@$(BIOME) --version 2>/dev/null | grep -qxF 'Version: $(BIOME_VERSION)' || { \
		echo "The console's JavaScript is linted with Biome $(BIOME_VERSION). Install it with one of:"; \
		echo "  micromamba create -p ./.tools -c conda-forge biome=$(BIOME_VERSION) mediamtx nginx docker-compose"; \
		echo "  npm install --global @biomejs/biome@$(BIOME_VERSION)"; exit 1; }
	$(BIOME) ci --error-on-warnings

# These two need the public face sets and the weights; see docs/development.md.
bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ARGS)

accuracy: $(VENV)/.dev
	$(BIN)/python -m benchmarks.enrolment
	$(BIN)/python -m benchmarks.budget
	$(BIN)/python -m benchmarks.doors
	$(BIN)/python -m benchmarks.duplicates
	$(BIN)/python -m benchmarks.liveness
	$(BIN)/python -m benchmarks.misses
	$(BIN)/python -m benchmarks.misses learn
	$(BIN)/python -m benchmarks.misses http

# FACE_SETS holds lfw, webcam, orl, ar and yaleb, each as <person>/<photo>.
statistics: $(VENV)/.runtime
	FACE_SETS=$(FACE_SETS) $(BIN)/python -m devtools.activation_ranges
	FACE_SETS=$(FACE_SETS) $(BIN)/python -m devtools.damage_directions
	$(BIN)/kcnrc statistics $(addprefix $(FACE_SETS)/,lfw webcam orl ar) --cropped $(FACE_SETS)/yaleb \
		--features sface --features buffalo_s --features classic --out app/kcnrc/calibration/statistics.json

# Needs uv.
lock:
	uv pip compile -q --universal --python-version 3.15 --no-header --no-annotate pyproject.toml -o requirements.txt
	uv pip compile -q --universal --python-version 3.15 --no-header --no-annotate pyproject.toml --extra dev \
		-c requirements.txt -o requirements-dev.txt

$(VENV)/.runtime: requirements.txt pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

$(VENV)/.dev: requirements-dev.txt $(VENV)/.runtime
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	touch $@
