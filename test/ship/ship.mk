# The tests of doctor, the packages and the monitoring files.
# make test-ship   the slow ones: each kind of installation under systemd, the bundle, their logins,
#                  Compose and the Helm chart. They need root and micromamba.
# make test-fresh  clones the last commit into a new minimal Debian, and runs `make demo` and
#                  `make test` there. It needs root.

.PHONY: test-ship-quick test-ship test-fresh lint-ship

test: test-ship-quick
lint: lint-ship

SHIP := build/ship

# Unpacked and not installed, because installing starts a server. Newer releases split promtool off.
$(SHIP)/prometheus/.done:
	@$(NEED) dpkg=dpkg-deb
	rm -rf $(@D) && mkdir -p $(@D)
	[ $$(id -u) != 0 ] || apt-get update -qq
	cd $(@D) && apt-get download -qq -o APT::Sandbox::User=$$(id -un) \
	    $$(apt-cache search --names-only '^prom(etheus|tool)$$' | cut -d ' ' -f 1)
	cd $(@D) && for package in *.deb; do dpkg-deb --extract $$package . && rm $$package; done
	@touch $@

test-ship-quick: sanitized test-tools $(SHIP)/prometheus/.done
	@$(NEED) mandoc=mandoc systemd=systemd-analyze openssl=openssl
	$(PYTEST) -n 3 --dist loadfile test/ship --ignore test/ship/slow

$(SHIP)/conda/.done: test/ship/ship.mk
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --override-channels \
	    --channel conda-forge docker-compose etcd kubernetes-client kubernetes-helm kubernetes-server
	@touch $@

$(SHIP)/debian.tar: test/ship/debian-root.sh
	@$(NEED) debootstrap=debootstrap
	$< $@

test-ship: deb dist sanitized test-tools $(SHIP)/conda/.done $(SHIP)/debian.tar
	@$(NEED) systemd-container=systemd-nspawn openssl=openssl
	$(PYTEST) test/ship/slow

test-fresh: $(SHIP)/debian.tar
	test/ship/fresh.sh $< demo test

lint-ship:
	@$(NEED) shellcheck=shellcheck clang-format=clang-format clang-tidy=clang-tidy
	shellcheck conf/*/*.sh conf/shell/retryd.bash conf/debian/p* test/ship/*.sh
	clang-format --dry-run --Werror conf/bundle/*.c test/ship/*.c
	clang-tidy --quiet conf/bundle/*.c test/ship/*.c -- -std=gnu11 -D_GNU_SOURCE
