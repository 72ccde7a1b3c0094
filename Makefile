# scripts/install finds or downloads the Python of .python-version. PYTHON overrides the interpreter's path.
BIN := .venv/bin
# Bytecode is cached on first import. Without that cache, every process that imports torch compiles it again.
unexport PYTHONDONTWRITEBYTECODE

# Images are named REGISTRY/SERVICE:TAG. The default registry is localhost, so no image is pulled by that name.
export REGISTRY ?= localhost/fedbridge
export TAG ?= 0.2.0
PLATFORMS ?= linux/amd64,linux/arm64
TORCH ?= cpu
export CPU_TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
HOSPITALS ?= 10
BAKE := docker buildx bake --file docker-compose.yml

.PHONY: demo test test-faults test-upgrade test-upgrade-quick soak lint lock images push wheelhouse manifests test-containers test-helm
.PHONY: bench bench-growth bench-gpu bench-harness bench-quality bench-methods bench-retriever bench-scale bench-deid

demo: .venv/product  ## Ten simulated hospitals. Pass options in ARGS.
	$(BIN)/fedbridge demo $(ARGS)

test: .venv/dev
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup $(ARGS)

test-faults: .venv/dev  ## Killed processes, outages, a full disk, load and fuzzed requests, at their short sizes.
	$(BIN)/pytest tests/endurance $(ARGS)

soak: .venv/dev  ## The same at their long sizes, with 30 rounds and 100 hospitals.
	TEST_SIZE=long $(BIN)/pytest --capture=no tests/endurance $(ARGS)

test-upgrade: .venv/dev  ## Open and restore the data of earlier releases.
	$(BIN)/pytest tests/upgrade $(ARGS)

test-upgrade-quick: .venv/dev  ## The subset that CI runs.
	$(BIN)/pytest tests/upgrade --quick $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/dev  ## Compare with the baseline stack. DATA is the directory of public data; ARGS may select benchmarks.
	$(BIN)/python benchmarks/bench.py --data $(DATA) $(ARGS)

bench-growth: .venv/dev  ## Every command and page, at a typical size and at ten times that. DATA is as above.
	$(BIN)/python benchmarks/growth.py --data $(DATA)

bench-gpu: .venv/dev  ## Training at an 8B model's shapes, compared with TRL's QLoRA. CASES is a file of consultations.
	scripts/install --quiet liger-kernel
	$(BIN)/python benchmarks/gpu.py --cases $(CASES) --home $(or $(SCRATCH),$(shell mktemp -d)) $(ARGS)

bench-quality: .venv/dev  ## Answers, emergencies and routing, through the gateway. DATA is the directory of public data.
	$(BIN)/python benchmarks/quality --data $(DATA) --home $(or $(SCRATCH),$(shell mktemp -d)) $(ARGS)

bench-methods: .venv/dev  ## Every strategy on the same hospitals. CASES is a file of consultations.
	$(BIN)/python benchmarks/methods.py --cases $(CASES) --home $(or $(SCRATCH),$(shell mktemp -d)) $(ARGS)

bench-retriever: .venv/dev  ## Search with and without the federated retriever. DATA is the directory of public data.
	$(BIN)/python benchmarks/retriever.py --data $(DATA) --home $(or $(SCRATCH),$(shell mktemp -d)) $(ARGS)

bench-harness: .venv/dev  ## Closed questions, compared with lm-evaluation-harness. LM_EVAL is a Python that has it.
	$(BIN)/python benchmarks/harness.py --data $(DATA)/benchmarks --lm-eval $(LM_EVAL) $(ARGS)

bench-scale: .venv/dev  ## A round's bytes, time and memory at a 7B model's shapes.
	$(BIN)/python benchmarks/scale.py

bench-deid: .venv/dev  ## De-identification. DATA is the directory of public data; PRESIDIO is a Python that has it, if any.
	$(BIN)/python benchmarks/deidentification.py --data $(DATA)
	$(BIN)/python benchmarks/deidentification.py --data $(DATA) --speed
	$(if $(PRESIDIO),$(PRESIDIO) benchmarks/deidentification.py --data $(DATA) --presidio)

images:  ## The four images, for the local platform.
	$(BAKE) --load

push:  ## Build the four images and the node's CUDA variant, and push them to REGISTRY.
	@test "$(REGISTRY)" != localhost/fedbridge || { echo "REGISTRY is not set: make push REGISTRY=..." >&2; exit 2; }
	$(BAKE) --set '*.platform=$(PLATFORMS)' --push
	$(BAKE) --file compose/gpu.yml --set '*.platform=$(PLATFORMS)' --push setup

wheelhouse: .venv/product  ## Every wheel that the images need. Run it on Linux, with their Python and architecture.
	scripts/download-wheels $(TORCH)

manifests: .venv/dev  ## Update k8s/ and the values schemas after a change to a chart. Needs helm.
	$(BIN)/python helm/generate.py

test-containers: .venv/dev images  ## docker compose, with 10 or 3 HOSPITALS.
	TEST_HOSPITALS=$(HOSPITALS) $(BIN)/pytest --capture=no tests/deployment/test_compose.py $(ARGS)

test-helm: .venv/dev images  ## Needs Linux, with helm, kubectl, kube-apiserver and etcd.
	$(BIN)/pytest tests/deployment/test_charts.py tests/deployment/test_pods.py $(ARGS)

lock:  ## Pin the newest versions that pyproject.toml allows.
	scripts/lock

# The import caches the bytecode that the services and trainers load, which each would otherwise compile
# concurrently at start-up. Compiling every installed file would take two CPU-minutes.
.venv/product: pyproject.toml requirements.lock .python-version $(BIN)/python
	scripts/install --editable .
	$(BIN)/python -c 'import fedbridge, fastapi, fastembed, flwr.clientapp, flwr.serverapp, httpx, torch, uvicorn'
	touch $@

.venv/dev: .venv/product
	scripts/install --editable '.[dev]'
	touch $@

# An empty rule, so that a missing interpreter makes the environment out of date.
$(BIN)/python:
