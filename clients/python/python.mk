# The Python client. Its tests and its driver use the wheel, installed in a venv of their own.

.PHONY: client-python test-client-python lint-client-python generate-client-python

PY_DIR     := clients/python
PY_BUILD   := build/clients/python
PY_VENV    := $(PY_BUILD)/venv
PY_PIP     := $(PY_VENV)/bin/pip --quiet --disable-pip-version-check
PY_WHEEL   := $(PY_BUILD)/retryd-$(VERSION)-py3-none-any.whl
PY_PB_OUT  ?= $(PY_DIR)/src
PY_SOURCES := $(PY_DIR)/pyproject.toml $(wildcard $(PY_DIR)/src/retryd/*.py $(PY_DIR)/src/retryd/_pb/*.py*)

client-python: $(PY_BUILD)/driver

$(PY_VENV)/.done: $(PY_DIR)/tests/requirements.txt
	@$(NEED) python3=python3 python3-venv=python:ensurepip ca-certificates=update-ca-certificates
	python3 -m venv $(PY_VENV)
	$(PY_PIP) install -r $<
	@touch $@

$(PY_WHEEL): $(PY_SOURCES) $(PY_VENV)/.done
	$(PY_PIP) wheel --no-deps --no-build-isolation --wheel-dir $(@D) ./$(PY_DIR)

$(PY_BUILD)/driver: $(PY_DIR)/tests/driver.py $(PY_WHEEL)
	$(PY_PIP) install --no-deps --force-reinstall $(PY_WHEEL)
	{ echo '#!$(abspath $(PY_VENV))/bin/python'; cat $<; } >$@
	chmod +x $@

test-client-python: client-python
	$(PY_VENV)/bin/pytest --quiet $(PY_DIR)/tests

# The virtual path keeps the file's name apart from any retry.proto of the application's.
generate-client-python:
	@$(NEED) protobuf-compiler=protoc
	@mkdir -p $(PY_PB_OUT)
	protoc --proto_path=retryd/_pb=proto --python_out=$(PY_PB_OUT) --pyi_out=$(PY_PB_OUT) \
	    proto/retry.proto

lint-client-python: $(VENV)/.done $(PY_VENV)/.done
	$(VENV)/bin/ruff check --cache-dir build/ruff-cache $(PY_DIR)
	$(VENV)/bin/ruff format --cache-dir build/ruff-cache --check $(PY_DIR)
	$(VENV)/bin/mypy --config-file $(PY_DIR)/pyproject.toml --cache-dir $(PY_BUILD)/mypy-cache \
	    --python-executable $(PY_VENV)/bin/python $(PY_DIR)/src/retryd
	@$(MAKE) --no-print-directory -s generate-client-python PY_PB_OUT=$(PY_BUILD)/generated
	diff -r -x '__*' $(PY_DIR)/src/retryd/_pb $(PY_BUILD)/generated/retryd/_pb
