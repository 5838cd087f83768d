# The dashboard's files, which modules/http/dashboard.c builds into the binary.

# jsdiff 5 as one ES module. Debian's package does not depend on Node.
JSDIFF ?= /usr/share/nodejs/diff/lib/index.mjs

WEB_FILES := $(sort $(wildcard $(addprefix modules/web/*.,css html js svg)))
WEB_TABLE := $(foreach file,$(WEB_FILES),WEB_FILE("$(notdir $(file))","$(file)")) \
             WEB_FILE("jsdiff.js","$(JSDIFF)")

$(BUILD)/obj/modules/http/dashboard.o: $(WEB_FILES) $(JSDIFF)
$(BUILD)/obj/modules/http/dashboard.o lint-c: INCLUDES += -DWEB_FILES='$(WEB_TABLE)'

.PHONY: packages-web
packages: packages-web
packages-web:
	@test -r $(JSDIFF) || $(NEED) node-diff=$(JSDIFF)

$(JSDIFF):
	$(error $@ is missing: run "make packages", or set JSDIFF to the lib/index.mjs of jsdiff 5)
