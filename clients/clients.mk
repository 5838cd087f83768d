# The client libraries. Included by the top Makefile.
#
# Each clients/LANG/LANG.mk defines client-LANG (the package and the scenario driver),
# test-client-LANG (tests that need no broker) and lint-client-LANG.

CLIENTS := c go java node python
VECTORS := clients/vectors clients/machines
PRINT_VECTORS := PYTHONPATH=build/python $(VENV)/bin/python -B

.PHONY: test-clients test-scenarios test-clients-long lint-clients lint-vectors vectors

-include clients/*/*.mk

test: test-clients
lint: lint-clients

test-clients: test-scenarios $(CLIENTS:%=test-client-%)

# They mostly wait, so there are more workers than cores.
test-scenarios: sanitized test-tools $(CLIENTS:%=client-%)
	@$(NEED) kcat=kcat
	$(PYTEST) -n 6 --maxschedchunk 1 -m 'not long' test/clients

test-clients-long: sanitized test-tools $(CLIENTS:%=client-%)
	$(PYTEST) -n 3 --maxschedchunk 1 -m long test/clients

lint-clients: lint-vectors $(CLIENTS:%=lint-client-%)

vectors: $(VENV)/.done build/python/retry_pb2.py
	set -e; for name in $(VECTORS); do \
	    $(PRINT_VECTORS) $$name.py >build/vectors.json; mv build/vectors.json $$name.json; done

lint-vectors: $(VENV)/.done build/python/retry_pb2.py
	$(VENV)/bin/ruff check $(VECTORS:=.py)
	$(VENV)/bin/ruff format --check $(VECTORS:=.py)
	set -e; for name in $(VECTORS); do $(PRINT_VECTORS) $$name.py | cmp - $$name.json; done
