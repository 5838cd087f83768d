# make         builds build/retryd
# make demo    installs what is missing, builds and shows the flow
# make test    installs what is missing and runs every test
# make lint    runs the formatters in check mode, the linters and the type checkers
# make kafka   runs a single-node Apache Kafka on 127.0.0.1:9092 until interrupted

VERSION := 0.1.0
BUILD   ?= build
NEED    := test/setup/packages.sh

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PHONY: all clean demo packages generate

all: $(BUILD)/retryd

# ---- The binary. SANITIZE=1 adds ASan and UBSan; WERROR=1 makes warnings errors. ----

PKGS := rdkafka sqlite3 inih libmicrohttpd jansson glib-2.0 libcurl libsystemd

CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
WARNINGS := -Wall -Wextra -Wno-unused-parameter -Wno-missing-field-initializers -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
            $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
INCLUDES = -std=gnu11 -D_GNU_SOURCE -DRETRYD_VERSION='"$(VERSION)"' -Imodules -isystem nanopb_gen \
           $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PKGS)))
LIBS = $(shell pkg-config --libs $(PKGS)) -ldeflate -lev -lprotobuf-nanopb -lm
COMPILE = $(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(WARNINGS) $(SANITIZERS) -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS)

SOURCES := $(wildcard modules/*/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
# What does no I/O, for the test programs that need no more.
PURE_OBJECTS := $(filter $(addsuffix /%,$(addprefix $(BUILD)/obj/modules/,base config wire rules)),$(OBJECTS))

$(BUILD)/retryd: $(BUILD)/obj/main.o $(OBJECTS)
	$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# Files that EMBED_FILE builds in.
$(BUILD)/obj/modules/store/file.o: schema.sql

-include $(wildcard $(BUILD)/obj/*.d $(BUILD)/obj/*/*/*.d)

packages:
	@$(NEED) gcc=cc 'libc6-dev=<stdio.h>' pkg-config=pkg-config librdkafka-dev=pc:rdkafka \
	    libsqlite3-dev=pc:sqlite3 libinih-dev=pc:inih libmicrohttpd-dev=pc:libmicrohttpd \
	    libjansson-dev=pc:jansson libglib2.0-dev=pc:glib-2.0 'libdeflate-dev=<libdeflate.h>' \
	    libcurl4-openssl-dev=pc:libcurl 'libev-dev=<ev.h>' 'libnanopb-dev=<pb_decode.h>' \
	    libsystemd-dev=pc:libsystemd zlib1g-dev=pc:zlib

demo: packages
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	$(BUILD)/retryd demo

NANOPB_OUT ?= nanopb_gen
generate:
	@$(NEED) protobuf-compiler=protoc nanopb=protoc-gen-nanopb
	protoc -Iproto --nanopb_out=$(NANOPB_OUT) proto/retry.proto

clean:
	rm -rf build

include test/test.mk
include clients/clients.mk
include $(wildcard modules/*/*.mk conf/*.mk test/*/*.mk)
