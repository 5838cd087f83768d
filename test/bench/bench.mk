# make bench        measures retryd, its peers and the bare limits; see test/bench/README.md
# make bench-docs   writes the figures of build/bench.json into docs/performance.md

.PHONY: bench bench-tools bench-core bench-java bench-clients bench-docs lint-bench

BENCH_OUT    := build/bench
BENCH_PYTHON := PYTHONPATH=test $(VENV)/bin/python
BENCH_TOOL   := $(wildcard test/bench/tool/*.c)
BENCH_JAVA   := $(shell find test/bench/java -name '*.java')
BENCH_MVN     = $(MVN) -f test/bench/java/pom.xml
BENCH_GO     := $(abspath test/bench/cost/cost.go)

lint: lint-bench

# The harness itself makes bench-java and bench-clients, if the parts that it runs need them.
bench: bench-core
	@$(BENCH_PYTHON) -m bench --binary=$(abspath $(or $(BINARY),$(BUILD)/retryd)) \
	    $(if $(SCALE),'--scale=$(SCALE)') $(if $(REPEATS),'--repeats=$(REPEATS)') \
	    $(if $(ONLY),'--only=$(ONLY)') $(if $(SKIP),'--skip=$(SKIP)') \
	    $(if $(MINUTES),'--minutes=$(MINUTES)') $(if $(BROKERS),'--brokers=$(BROKERS)')

bench-docs: $(VENV)/.done
	$(BENCH_PYTHON) -m bench.report

bench-tools: bench-core bench-java bench-clients

bench-core: packages test-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) $(if $(BINARY),,all) $(BENCH_OUT)/tool

bench-java: $(BENCH_OUT)/java/.built
	@$(NEED) mariadb-server-core=/usr/sbin/mariadbd

bench-clients: $(BENCH_OUT)/java/.built $(BENCH_OUT)/cost-go client-python packages-client-c
	@$(C_CLIENT_MAKE) all
	$(LINK) -Iclients/c/include $(WARNINGS) -o $(BENCH_OUT)/cost-c test/bench/cost/cost.c \
	    $(C_CLIENT_OUT)/release/libretryd.a $$(pkg-config --libs rdkafka) -ldeflate -pthread

$(BENCH_OUT)/tool: $(BENCH_TOOL:%.c=$(BUILD)/obj/%.o) \
                   $(PURE_OBJECTS)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBS)

-include $(wildcard $(BUILD)/obj/test/bench/tool/*.d)

$(BENCH_OUT)/java/.built: $(BENCH_JAVA) test/bench/java/pom.xml $(JAVA_BUILT)
	rm -rf $(@D)
	$(BENCH_MVN) compile dependency:copy-dependencies -DincludeScope=runtime
	@touch $@

# Built from the client's folder, it has that module's dependencies.
$(BENCH_OUT)/cost-go: $(BENCH_GO) $(GO_SOURCES)
	$(GO) build -o $(abspath $@) $<
	@touch $@

lint-bench: packages $(JAVA_FORMAT) $(JAVA_BUILT)
	@$(NEED) clang-format=clang-format clang-tidy=clang-tidy
	clang-format --dry-run --Werror test/bench/*/*.[ch]
	printf '%s\n' test/bench/*/*.c | xargs -P$$(nproc) -I{} clang-tidy --quiet {} -- \
	    $(INCLUDES) $(WARNINGS) -Werror -Iclients/c/include -fno-caret-diagnostics
	@java -jar $(JAVA_FORMAT) --dry-run --set-exit-if-changed $(BENCH_JAVA)
	rm -rf $(BENCH_OUT)/java-lint
	$(BENCH_MVN) -Dwerror=true -Dout=$(BENCH_OUT)/java-lint compile checkstyle:check
	"$$($(GO) env GOROOT)/bin/gofmt" <$(BENCH_GO) | diff $(BENCH_GO) -
	$(GO) vet -race $(BENCH_GO)
