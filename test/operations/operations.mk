# make test-operations  the API, the commands and the runbook, on a real broker
# make test-story       the outage story with 200,000 dead letters, on the optimised build
# make bench-api        the API's answer times with a million dead letters (LETTERS=N for another size)

.PHONY: test-operations test-story bench-api

test: test-operations

test-operations: sanitized test-tools
	@$(NEED) jq=jq curl=curl
	$(PYTEST) -n 4 --dist loadgroup test/operations

test-story: packages test-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(BUILD)/retryd STORY_LETTERS=200000 STORY_LATENESS_MS=1000 \
	    $(PYTEST) -s test/operations/test_story.py

bench-api: LETTERS ?= 1000000
bench-api: packages test-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(BUILD)/retryd PYTHONPATH=test:build/python \
	    $(VENV)/bin/python -m operations.bench_api $(LETTERS)
