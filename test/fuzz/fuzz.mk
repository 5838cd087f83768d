# make test-fuzz  runs each libFuzzer target briefly, from its seeds and a fixed random seed
# make fuzz       runs each for FUZZ_SECONDS, and keeps what it learns in build/fuzz/corpus
#
# FUZZERS=NAME selects a target. A failing input is saved in build/fuzz; to replay it, pass it to
# build/fuzz/fuzz_NAME.

.PHONY: fuzz fuzzers test-fuzz lint-fuzz

FUZZERS      ?= $(patsubst test/fuzz/fuzz_%.c,%,$(wildcard test/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_RUNS    := 20000
FUZZ_RUNS_ini        := 1500
FUZZ_RUNS_checkpoint := 5000
FUZZ_RUNS_schema     := 3000

test: test-fuzz
lint: lint-fuzz

$(BUILD)/fuzz_%: $(BUILD)/obj/test/fuzz/fuzz_%.o $(BUILD)/obj/test/fuzz/support.o \
                 $(PURE_OBJECTS)
	$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBS)

$(BUILD)/fuzz_schema: $(filter-out %/cache.o %/payload.o,$(filter $(BUILD)/obj/modules/schema/%,$(OBJECTS)))

fuzzers: packages
	@$(NEED) python3=python3 clang=clang
	@CC=clang $(NEED) 'libclang-rt-dev=<sanitizer/asan_interface.h>'
	@$(MAKE) --no-print-directory -s -j$$(nproc) BUILD=build/fuzz CC=clang CFLAGS='-O1 -g' \
	    SANITIZERS='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all' \
	    $(FUZZERS:%=build/fuzz/fuzz_%)

# Arguments: the target, the folder of corpora, libFuzzer's flags.
define run_fuzzer
	@G_SLICE=always-malloc G_DEBUG=fatal-criticals build/fuzz/fuzz_$(1) $(3) -timeout=30 \
	    -artifact_prefix=build/fuzz/$(1)- $(2)/$(1) 2>build/fuzz/$(1).log || \
	    { tail -n 60 build/fuzz/$(1).log; exit 1; }
	@echo "fuzz_$(1): $$(grep DONE build/fuzz/$(1).log)"

endef

test-fuzz: fuzzers
	@rm -rf build/fuzz/seeds && python3 test/fuzz/seeds.py build/fuzz/seeds
	$(foreach name,$(FUZZERS),$(call run_fuzzer,$(name),build/fuzz/seeds,-seed=1 -reload=0 \
	    -runs=$(or $(FUZZ_RUNS_$(name)),$(FUZZ_RUNS))))

fuzz: fuzzers
	@python3 test/fuzz/seeds.py build/fuzz/corpus
	$(foreach name,$(FUZZERS),$(call run_fuzzer,$(name),build/fuzz/corpus,-max_len=16384 \
	    -max_total_time=$(FUZZ_SECONDS)))

lint-fuzz: packages
	@$(NEED) clang-format=clang-format clang-tidy=clang-tidy
	clang-format --dry-run --Werror test/fuzz/*.[ch]
	clang-tidy --quiet test/fuzz/*.c -- $(INCLUDES) -fno-caret-diagnostics
