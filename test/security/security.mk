# make test-security            logins and ACLs, against a broker that the tests secure
# make test-current-librdkafka  the integration and security tests on conda-forge's librdkafka

.PHONY: test-security test-current-librdkafka

CURRENT_LIBRDKAFKA := 2.14.1
CURRENT_DIR        := build/librdkafka-$(CURRENT_LIBRDKAFKA)

test: test-security

# These start their own broker, so they have no use for the shared one.
test-security: sanitized test-tools
	@$(NEED) openssl=openssl
	TEST_BROKERS= $(PYTEST) test/security

# A script that runs the sanitized build on that library. The system's libcurl stays, because the
# loader warns about one without symbol versions.
$(CURRENT_DIR)/retryd:
	@command -v micromamba >/dev/null || { echo "Install micromamba first" >&2; exit 1; }
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --override-channels \
	    --channel conda-forge librdkafka=$(CURRENT_LIBRDKAFKA)
	rm $(@D)/lib/libcurl.so*
	printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$$@"\n' \
	    '$(abspath $(@D))/lib' '$(abspath build/sanitized/retryd)' >$@
	chmod +x $@

test-current-librdkafka: sanitized $(CURRENT_DIR)/retryd
	$(CURRENT_DIR)/retryd --version | grep -F $(CURRENT_LIBRDKAFKA)
	TEST_BINARY=$(abspath $(CURRENT_DIR))/retryd $(MAKE) --no-print-directory -j1 \
	    test-integration test-security
