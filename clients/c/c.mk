# The C client's targets. Its own Makefile builds and installs it.

.PHONY: client-c test-client-c lint-client-c packages-client-c

C_CLIENT_OUT   := build/clients/c
C_CLIENT_MAKE  := $(MAKE) --no-print-directory -s -j$$(nproc) -C clients/c
C_CLIENT_TESTS := $(basename $(notdir $(wildcard clients/c/test/test_*.c)))

# Builds the programs named in its argument under ASan and UBSan.
c_client_sanitized = $(C_CLIENT_MAKE) OUT=../../$(C_CLIENT_OUT)/sanitized SANITIZE=1 \
    CFLAGS='-O1 -g -fno-omit-frame-pointer' $(addprefix ../../$(C_CLIENT_OUT)/sanitized/,$(1))

packages-client-c:
	@$(NEED) gcc=cc 'libc6-dev=<stdio.h>' binutils=objcopy pkg-config=pkg-config \
	    librdkafka-dev=pc:rdkafka libssl-dev=pc:libcrypto 'libdeflate-dev=<libdeflate.h>' \
	    'libnanopb-dev=<pb_decode.h>' libjansson-dev=pc:jansson libcmocka-dev=pc:cmocka

client-c: packages-client-c
	@$(C_CLIENT_MAKE) all
	@$(call c_client_sanitized,driver)
	@ln -sf sanitized/driver $(C_CLIENT_OUT)/driver

test-client-c: client-c
	@$(call c_client_sanitized,$(C_CLIENT_TESTS))
	@set -e; for test in $(C_CLIENT_TESTS); do $(C_CLIENT_OUT)/sanitized/$$test; done

# The generated code is the daemon's, in nanopb_gen/.
lint-client-c: packages-client-c lint-generated
	@$(NEED) clang-format=clang-format clang-tidy=clang-tidy
	@$(C_CLIENT_MAKE) lint
