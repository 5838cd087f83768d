# make test-outage   ten-minute outages of a real PostgreSQL, side by side; see test/README.md

.PHONY: test-outage test-outage-short outage-tools

test: test-outage-short

$(VENV)/.outage: test/outage/requirements.txt $(VENV)/.done
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

outage-tools: test-tools $(VENV)/.outage
	@$(NEED) postgresql=$(or $(lastword $(wildcard /usr/lib/postgresql/*/bin/initdb)),initdb)

# The peers' retries would take the cores from the cases that are timed.
OUTAGE_RUN = TEST_BINARY=$(abspath $(BUILD)/retryd) OUTAGE_S=600 $(PYTEST) test/outage -k

test-outage: packages outage-tools client-c client-go $(BENCH_OUT)/java/.built
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	$(OUTAGE_RUN) '$(or $(ONLY),not peer)'
	$(if $(ONLY),,$(OUTAGE_RUN) peer)

test-outage-short: sanitized outage-tools client-go
	$(PYTEST) test/outage
