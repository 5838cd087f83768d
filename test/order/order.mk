# Order within a key. test/clients/test_order.py has the cases that need no load.
#
# make test-order [SEED=1] [ONLY=java]  the ledger of 200,000 events in each language, and the timed cases

.PHONY: test-order test-order-short order-tools

test: test-order-short

order-tools: test-tools $(CLIENTS:%=client-%)

test-order: packages order-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(abspath $(BUILD)/retryd) $(PYTEST) -v -rP --show-capture=stdout test/order $(if $(ONLY),-k '$(ONLY)')

test-order-short: sanitized order-tools
	$(PYTEST) --quiet test/order -k 'test_check or test_short'
