# make test-operations  the API, the commands and the runbook, on a real broker
# make test-apicurio    the schemas' tests on a real registry, in place of the stand-in
# make test-story       the outage story with 200,000 dead letters, on the optimised build
# make bench-api        the API's answer times with a million dead letters (LETTERS=N for another size)
# make test-proxy       the operations and dashboard suites, through a round-robin proxy over three instances
# make bench-fleet      three instances' pages with a million waiting (WAITING=N), and a rate that they share

.PHONY: test-operations test-apicurio test-story bench-api test-proxy bench-fleet

test: test-operations

test-operations: sanitized test-tools
	@$(NEED) jq=jq curl=curl openssl=openssl
	$(PYTEST) -n 4 --dist loadgroup test/operations

APICURIO := 2.3.1.Final

build/apicurio/.done: | test-tools
	$(MVN) dependency:unpack -DoutputDirectory=$(@D) -DmarkersDirectory=$(@D) \
	    -Dartifact=io.apicurio:apicurio-registry-app:$(APICURIO):tar.gz:all
	@touch $@

test-apicurio: sanitized test-tools build/apicurio/.done
	@$(NEED) jq=jq
	TEST_APICURIO=build/apicurio/apicurio-registry-app-$(APICURIO)-runner.jar \
	    $(PYTEST) test/operations/test_schemas.py

test-story: packages test-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(BUILD)/retryd STORY_LETTERS=200000 STORY_LATENESS_MS=1000 \
	    $(PYTEST) -s test/operations/test_story.py

bench-api: LETTERS ?= 1000000
bench-api: packages test-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(BUILD)/retryd PYTHONPATH=test:build/python \
	    $(VENV)/bin/python -m operations.bench_api $(LETTERS)

test-proxy:
	TEST_PROXY=1 $(MAKE) --no-print-directory -j1 test-operations test-dashboard

bench-fleet: packages test-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(BUILD)/retryd $(PYTEST) --quiet --capture=no test/operations/bench_fleet.py
