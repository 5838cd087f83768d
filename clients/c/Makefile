# make           builds libretryd.so and libretryd.a
# make install   installs them, retryd.h and retryd.pc; takes PREFIX, LIBDIR, INCLUDEDIR, DESTDIR
#
# SANITIZE=1 adds ASan and UBSan; WERROR=1 makes warnings errors.

VERSION := 0.1.0
SONAME  := libretryd.so.0
ROOT    := ../..
OUT     ?= $(ROOT)/build/clients/c/release

PREFIX     ?= /usr/local
LIBDIR     ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
OBJCOPY    ?= objcopy

.DELETE_ON_ERROR:
.PHONY: all install lint

PKGS := rdkafka
CFLAGS ?= -O2 -g -D_FORTIFY_SOURCE=2 -fstack-protector-strong
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes -Wvla \
            $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=address -fsanitize=undefined -fno-sanitize-recover=all)
INCLUDES = -std=gnu11 -D_GNU_SOURCE -Iinclude -I$(ROOT)/modules -isystem $(ROOT)/nanopb_gen \
           $(patsubst -I%,-isystem %,$(shell pkg-config --cflags $(PKGS)))
LIBS = $(shell pkg-config --libs $(PKGS)) -ldeflate -pthread
COMPILE = $(CC) $(INCLUDES) $(CPPFLAGS) $(CFLAGS) $(WARNINGS) $(SANITIZERS) -pthread -fPIC \
          -fvisibility=hidden -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZERS) $(LDFLAGS)

OBJECTS := $(patsubst %.c,$(OUT)/%.o,$(wildcard src/*.c)) $(OUT)/codec.o

all: $(OUT)/libretryd.so.$(VERSION) $(OUT)/libretryd.a

$(OUT)/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

# The wrapper's codec is the daemon's.
$(OUT)/codec.o: $(ROOT)/modules/wire/codec.c
	@mkdir -p $(@D)
	$(COMPILE) -c -o $@ $<

-include $(wildcard $(OUT)/*.d $(OUT)/*/*.d)

# One object with nanopb inside, whose only global symbols are retryd.h's. So neither library
# clashes with a program's own nanopb.
$(OUT)/libretryd.o: $(OBJECTS)
	$(CC) -r -nostdlib $(filter -L%,$(LDFLAGS)) -o $@ $^ -l:libprotobuf-nanopb.a
	$(OBJCOPY) --localize-hidden --wildcard --keep-global-symbol='retryd_*' $@

$(OUT)/libretryd.a: $(OUT)/libretryd.o
	$(AR) rcs $@ $<

# nodelete: a Kafka handle that is slow to go away is finished off by a thread of ours.
$(OUT)/libretryd.so.$(VERSION): $(OUT)/libretryd.o
	$(LINK) -shared -Wl,-soname,$(SONAME),-z,defs,-z,nodelete -o $@ $< $(LIBS)

install: all
	install -d '$(DESTDIR)$(INCLUDEDIR)' '$(DESTDIR)$(LIBDIR)/pkgconfig'
	install -m 644 include/retryd.h '$(DESTDIR)$(INCLUDEDIR)'
	install -m 644 $(OUT)/libretryd.a $(OUT)/libretryd.so.$(VERSION) '$(DESTDIR)$(LIBDIR)'
	ln -sf libretryd.so.$(VERSION) '$(DESTDIR)$(LIBDIR)/$(SONAME)'
	ln -sf $(SONAME) '$(DESTDIR)$(LIBDIR)/libretryd.so'
	sed -e 's|@PREFIX@|$(PREFIX)|' -e 's|@LIBDIR@|$(LIBDIR)|' -e 's|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	    -e 's|@VERSION@|$(VERSION)|' retryd.pc.in >'$(DESTDIR)$(LIBDIR)/pkgconfig/retryd.pc'
	chmod 644 '$(DESTDIR)$(LIBDIR)/pkgconfig/retryd.pc'

# ---- Development: c.mk calls these, after installing what they need. ----

.PRECIOUS: $(OUT)/%.o

# The driver can reach only the public API.
$(OUT)/driver: $(OUT)/test/driver.o $(OUT)/libretryd.a
	$(LINK) -o $@ $^ $(LIBS) -lcrypto -ljansson

$(OUT)/test_%: $(OUT)/test/test_%.o $(OBJECTS)
	$(LINK) -o $@ $^ $(LIBS) -lprotobuf-nanopb -lcrypto -ljansson -lcmocka

lint:
	clang-format --dry-run --Werror include/*.h src/*.[ch] test/*.[ch]
	printf '%s\n' src/*.c test/*.c | xargs -P$$(nproc) -I{} \
	    clang-tidy --quiet $(CURDIR)/{} -- $(INCLUDES) -I$(CURDIR)/include -fno-caret-diagnostics
