# The order of folders, which docs/architecture.md explains.

.PHONY: lint-layers test-layers

lint: lint-layers
test: test-layers

lint-layers: $(VENV)/.done
	$(VENV)/bin/mypy --strict --cache-dir build/layers/mypy-cache test/layers/layers.py
	$(VENV)/bin/python test/layers/layers.py

# Without the shared fixtures, which would start a broker.
test-layers: $(VENV)/.done
	$(PYTEST) --quiet --noconftest test/layers
