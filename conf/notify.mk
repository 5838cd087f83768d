# What modules/base/notify.c links with.

.PHONY: packages-notify

PKGS += libsystemd

packages: packages-notify

packages-notify:
	@$(NEED) pkg-config=pkg-config libsystemd-dev=pc:libsystemd
