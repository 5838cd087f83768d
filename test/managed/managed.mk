# make test-managed  the daemon and the libraries on a broker that has the managed services' limits

.PHONY: test-managed

# The oldest confluent-kafka that the Python library allows.
OLDEST_CONFLUENT := $(shell sed -n 's/.*"confluent-kafka>=\([0-9.]*\)".*/\1/p' clients/python/pyproject.toml)

build/confluent-kafka-oldest: clients/python/pyproject.toml $(VENV)/.done
	rm -rf $@
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --target $@ \
	    confluent-kafka==$(OLDEST_CONFLUENT)

# These start their own broker, and take turns at its gateway.
test-managed: sanitized test-tools $(CLIENTS:%=client-%) build/confluent-kafka-oldest
	TEST_BROKERS= $(PYTEST) test/managed
