# The simulation; test/README.md describes it.
#
# make simulate [SEED=1] [SEEDS=] [FAULTS=]

.PHONY: test-sim simulate lint-sim

test: test-sim
lint: lint-sim

SIM_SOURCES := $(wildcard test/sim/*.c)
SIM_OUTSIDE := $(addsuffix /%,$(addprefix modules/,sys http cli doctor demo))
SIM_ENGINE  := $(filter-out $(SIM_OUTSIDE),$(wildcard modules/*/*.c))
SIM_WRAPPED := $(shell sed -n 's/.*"__wrap_\([a-z_0-9]*\)".*/\1/p; s/^WRAP(\(.*\));/\1/p' $(SIM_SOURCES))

# Without libev and librdkafka, so that a call that goes round the seam does not link.
$(BUILD)/simulation: $(patsubst %.c,$(BUILD)/obj/%.o,$(SIM_SOURCES) $(SIM_ENGINE))
	$(LINK) $(SIM_WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(filter-out -lev -lrdkafka,$(LIBS))

test-sim: packages
	@$(SANITIZED) build/sanitized/simulation
	G_SLICE=always-malloc build/sanitized/simulation --seeds 1000 --replay-every 20
	G_SLICE=always-malloc build/sanitized/simulation --mistakes

simulate: packages
	@$(MAKE) --no-print-directory -s -j$$(nproc) $(BUILD)/simulation
	$(BUILD)/simulation $(if $(SEED),--seed $(SEED)) $(if $(SEEDS),--seeds $(SEEDS)) \
	    $(if $(FAULTS),--faults $(FAULTS))

lint-sim: packages
	@$(NEED) clang-format=clang-format clang-tidy=clang-tidy
	clang-format --dry-run --Werror $(wildcard test/sim/*.[ch])
	@printf '%s\n' $(SIM_SOURCES) | \
	    xargs -P$$(nproc) -I{} clang-tidy --quiet {} -- $(INCLUDES) -fno-caret-diagnostics
