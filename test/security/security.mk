# make test-security            logins and ACLs, against a broker that the tests secure
# make test-current-librdkafka  the integration and security tests on the package's librdkafka

.PHONY: test-security test-current-librdkafka

test: test-security

# These start their own broker, so they have no use for the shared one.
test-security: sanitized test-tools
	@$(NEED) openssl=openssl
	TEST_BROKERS= $(PYTEST) test/security

# A script that runs the sanitized build on that library.
$(DIST_LIBRARY)/retryd: $(DIST_LIBRARY)/.done
	printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$$@"\n' \
	    '$(abspath $(@D))/lib' '$(abspath build/sanitized/retryd)' >$@
	chmod +x $@

test-current-librdkafka: sanitized $(DIST_LIBRARY)/retryd
	$(DIST_LIBRARY)/retryd --version | grep -F $(DIST_RDKAFKA)
	TEST_BINARY=$(abspath $(DIST_LIBRARY))/retryd $(MAKE) --no-print-directory -j1 -k \
	    test-integration test-security
