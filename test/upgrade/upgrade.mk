# Upgrades from the last release and rollbacks to it, with that release's own binary.

.PHONY: test-upgrade

test: test-upgrade

LAST_RELEASE := caaa563
OLD_BINARY   := build/upgrade/$(LAST_RELEASE)/build/retryd

$(OLD_BINARY): | packages
	rm -rf build/upgrade && mkdir -p build/upgrade/$(LAST_RELEASE)
	git archive --output build/upgrade/source.tar $(LAST_RELEASE)
	tar -xf build/upgrade/source.tar -C build/upgrade/$(LAST_RELEASE)
	env -u MAKEFLAGS $(MAKE) -s -j$$(nproc) -C build/upgrade/$(LAST_RELEASE) BUILD=build CFLAGS=-O0 all

test-upgrade: sanitized test-tools $(OLD_BINARY)
	TEST_OLD_BINARY=$(abspath $(OLD_BINARY)) $(PYTEST) -n 3 test/upgrade
