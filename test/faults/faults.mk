# The fault campaign; test/README.md describes it.
#
# make test-faults [SEED=1] [FAULTS=200] [RECORDS=1000000] [KINDS='kill freeze']

.PHONY: test-faults test-faults-short faults-tools lint-faults

test: test-faults-short
lint: lint-faults

FAULTS_C := $(wildcard test/faults/*.c)
CAMPAIGN := PYTHONPATH=test:build/python $(VENV)/bin/python -m faults.campaign --binary $(BUILD)/retryd

build/faults/preload.so: test/faults/preload.c
	@mkdir -p $(@D)
	$(COMPILE) -shared -fPIC -o $@ $< -ldl

build/faults/retryd-early-commit: $(BUILD)/obj/test/faults/early_commit.o $(BUILD)/obj/main.o $(OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -Wl,--wrap=takeover_checkpoint -o $@ $^ $(LIBS)

faults-tools: packages packages-client-c test-tools client-go client-python
	@$(NEED) faketime=faketime iproute2=ip util-linux=unshare mount=mount
	@$(MAKE) --no-print-directory -s -j$$(nproc) all build/faults/preload.so build/faults/retryd-early-commit
	@$(C_CLIENT_MAKE) ../../$(C_CLIENT_OUT)/release/driver

test-faults: faults-tools
	$(CAMPAIGN) --folder build/faults/full --seed $(or $(SEED),1) --faults $(or $(FAULTS),200) \
	    --records $(or $(RECORDS),1000000) $(if $(KINDS),--kinds $(KINDS))

# Every kind of fault once, and then the build that commits too early.
test-faults-short: faults-tools
	$(PYTEST) --quiet -n 2 test/faults
	$(CAMPAIGN) --folder build/faults/short --seed 1 --faults 20 --records 20000 \
	    --mutant build/faults/retryd-early-commit

lint-faults: packages
	@$(NEED) clang-format=clang-format clang-tidy=clang-tidy
	clang-format --dry-run --Werror $(FAULTS_C)
	clang-tidy --quiet $(FAULTS_C) -- $(INCLUDES) -fno-caret-diagnostics
