# make install    installs under PREFIX, inside DESTDIR if that is set; keeps an existing ini file
# make uninstall  removes that again, but for the configuration and the data
# make deb        builds build/retryd_VERSION_ARCH.deb
# make dist       builds build/retryd-VERSION-linux-MACHINE.tar.gz, which needs no other file to run

.PHONY: install uninstall deb dist

PREFIX     ?= /usr/local
SYSCONFDIR ?= /etc

INSTALLED := bin/retryd share/man/man1/retryd.1 share/bash-completion/completions/retryd \
             lib/systemd/system/retryd.service lib/sysusers.d/retryd.conf lib/tmpfiles.d/retryd.conf \
             share/retryd/retryd.ini share/retryd/alerts.yml share/retryd/grafana.json

# $(call install_text,FROM,TO[,SED]): TO is under PREFIX, and the paths in the text follow suit.
install_text = sed -e 's|/usr/bin/retryd|$(PREFIX)/bin/retryd|g; s|/usr/share/retryd|$(PREFIX)/share/retryd|g' \
                   -e 's|/etc/retryd|$(SYSCONFDIR)/retryd|g' $(3) $(1) | \
               install -D -m 644 /dev/stdin '$(DESTDIR)$(PREFIX)/$(2)'

# An absolute path, so that doctor finds the store from any folder.
SET_STORE_PATH := -e '/^\[store\]/,/^\[/s|^[;\# ]*path *=.*|path = /var/lib/retryd/retryd.db|'

$(BUILD)/retryd.1: conf/man/retryd.1.in conf/man/build.sh $(BUILD)/retryd
	conf/man/build.sh $(BUILD)/retryd $(VERSION) <$< >$@

install: $(BUILD)/retryd $(BUILD)/retryd.1
	install -D -m 755 $(BUILD)/retryd '$(DESTDIR)$(PREFIX)/bin/retryd'
	@$(call install_text,$(BUILD)/retryd.1,share/man/man1/retryd.1)
	@$(call install_text,conf/shell/retryd.bash,share/bash-completion/completions/retryd)
	@$(call install_text,conf/systemd/retryd.service,lib/systemd/system/retryd.service)
	@$(call install_text,conf/systemd/sysusers.conf,lib/sysusers.d/retryd.conf)
	@$(call install_text,conf/systemd/tmpfiles.conf,lib/tmpfiles.d/retryd.conf)
	@$(call install_text,conf/retryd.ini,share/retryd/retryd.ini,$(SET_STORE_PATH))
	@$(call install_text,conf/prometheus/alerts.yml,share/retryd/alerts.yml)
	@$(call install_text,conf/grafana/dashboard.json,share/retryd/grafana.json)
	test -e '$(DESTDIR)$(SYSCONFDIR)/retryd/retryd.ini' || install -D -m 644 \
	    '$(DESTDIR)$(PREFIX)/share/retryd/retryd.ini' '$(DESTDIR)$(SYSCONFDIR)/retryd/retryd.ini'

uninstall:
	rm -f $(INSTALLED:%='$(DESTDIR)$(PREFIX)/%')
	rm -df '$(DESTDIR)$(PREFIX)/share/retryd'

# ---- A current librdkafka, from conda-forge. Debian's has no OIDC, and its SCRAM fails on Kafka 4. ----

DIST_RDKAFKA ?= 2.14.1
DIST_CONDA   := build/dist/conda-$(DIST_RDKAFKA)
DIST_LIBRARY := build/dist/librdkafka-$(DIST_RDKAFKA)

# OpenSSL and curl have their prefix built in, which must not be this checkout.
$(DIST_CONDA)/.done:
	@command -v micromamba >/dev/null || { echo "This needs micromamba on the PATH, to" \
	    "fetch librdkafka from conda-forge; see docs/install.md" >&2; exit 1; }
	@$(NEED) ca-certificates=update-ca-certificates
	rm -rf $(@D)
	micromamba create --quiet --yes --prefix $(abspath $(@D)) --relocate-prefix /opt/retryd \
	    --override-channels --channel conda-forge librdkafka=$(DIST_RDKAFKA)
	@touch $@

# That library alone, on the system's OpenSSL, curl and Cyrus SASL. So the system's authorities,
# security updates and Kerberos plug-in apply. Debian numbers the same libsasl2 differently.
$(DIST_LIBRARY)/.done: $(DIST_CONDA)/.done
	@$(NEED) patchelf=patchelf
	rm -rf $(@D) && mkdir -p $(@D)/lib $(@D)/include
	cp -RL $(DIST_CONDA)/include/librdkafka $(@D)/include
	cp $(DIST_CONDA)/share/doc/librdkafka/LICENSE* $(@D)
	strip -o $(@D)/lib/librdkafka.so.1 $(DIST_CONDA)/lib/librdkafka.so.1
	patchelf --remove-rpath $(@D)/lib/librdkafka.so.1
	patchelf --replace-needed libsasl2.so.3 libsasl2.so.2 $(@D)/lib/librdkafka.so.1
	ln -s librdkafka.so.1 $(@D)/lib/librdkafka.so
	@touch $@

# ---- The Debian package, for the release that it is built on. It carries that library. ----

DEB_VERSION    ?= $(VERSION)
DEB_MAINTAINER ?= retryd

deb: packages $(DIST_LIBRARY)/.done
	@$(NEED) dpkg-dev=dpkg-shlibdeps patchelf=patchelf
	rm -rf $(BUILD)/deb
	@LD_LIBRARY_PATH=$(DIST_LIBRARY)/lib $(MAKE) --no-print-directory -s -j$$(nproc) install \
	    BUILD=$(DIST_LIBRARY)-build DESTDIR=$(BUILD)/deb/debian/retryd PREFIX=/usr SYSCONFDIR=/etc \
	    CPPFLAGS='-isystem $(DIST_LIBRARY)/include $(CPPFLAGS)' LDFLAGS='-L$(DIST_LIBRARY)/lib $(LDFLAGS)'
	conf/debian/build.sh $(BUILD)/deb $(DIST_LIBRARY) '$(DEB_VERSION)' '$(DEB_MAINTAINER)' $(BUILD)

# ---- The bundle. librdkafka and what it links with come from conda-forge, the rest from Debian. ----

DIST_NAME := retryd-$(VERSION)-linux-$(shell uname -m)

build/dist/launcher: conf/bundle/launcher.c
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -O2 $(WARNINGS) -static-pie -s -o $@ $<

dist: packages $(DIST_CONDA)/.done
	@$(NEED) jq=jq
	rm -rf build/dist/retryd
	@$(MAKE) --no-print-directory -s -j$$(nproc) build/dist/launcher install \
	    BUILD=$(DIST_CONDA)-build DESTDIR=build/dist/root PREFIX=/opt/retryd SYSCONFDIR=/etc \
	    CPPFLAGS='-isystem $(DIST_CONDA)/include' \
	    LDFLAGS='-L$(DIST_CONDA)/lib -Wl,-rpath-link,$(DIST_CONDA)/lib'
	mv build/dist/root/opt/retryd build/dist/retryd
	rm -rf build/dist/root
	conf/bundle/build.sh build/dist/retryd $(DIST_CONDA) build/dist/launcher $(JSDIFF)
	tar -C build/dist --owner=0 --group=0 --sort=name -czf build/$(DIST_NAME).tar.gz retryd
	@echo "Built build/$(DIST_NAME).tar.gz"
