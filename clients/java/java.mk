# The Java library and its Spring adapter. Included by clients/clients.mk.

.PHONY: client-java test-client-java test-java-stacks lint-client-java format-java

JAVA_SOURCES := $(shell find clients/java -name '*.java')
JAVA_RESOURCES := $(shell find clients/java -path '*/resources/*' -type f)
JAVA_POMS    := $(wildcard clients/java/pom.xml clients/java/*/pom.xml)
JAVA_TOOLS   := $(NEED) default-jdk-headless=javac maven=mvn
# These runs are over before the optimising compiler would pay off.
JAVA_QUICK   := -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
QUICK_MVN     = MAVEN_OPTS="$(JAVA_QUICK) $$MAVEN_OPTS" $(MVN)
JAVA_MVN      = $(QUICK_MVN) -f clients/java/pom.xml $(if $(WERROR),-Dwerror=true)
JAVA_FORMAT  := build/clients/java/google-java-format-1.28.0-all-deps.jar
JAVA_BUILT   := build/clients/java/.built

client-java: build/clients/java/driver build/clients/spring/driver

# Installs the jars in the local Maven repository, where the manual's examples find them.
$(JAVA_BUILT): $(JAVA_SOURCES) $(JAVA_RESOURCES) $(JAVA_POMS) proto/retry.proto
	@$(JAVA_TOOLS)
	$(JAVA_MVN) -DskipTests install
	@touch $@

build/clients/java/driver build/clients/spring/driver: clients/java/drivers/driver.sh $(JAVA_BUILT)
	install -D $< $@

# Not quiet, so that the count of tests is shown.
test-client-java: $(JAVA_BUILT)
	$(filter-out --quiet,$(JAVA_MVN)) --no-transfer-progress surefire:test

# The same drivers on the oldest dependencies that are supported.
JAVA_STACKS := build/clients/java/stacks
$(JAVA_STACKS)/kafka-3.7: STACK_OPTIONS := -Dkafka.version=3.7.2
$(JAVA_STACKS)/boot-3.5 $(JAVA_STACKS)/kafka-3.7: $(JAVA_BUILT)
	rm -rf $@
	$(QUICK_MVN) -f clients/java/stacks/pom.xml $(STACK_OPTIONS) dependency:copy-dependencies \
	    -DoutputDirectory=$(abspath $@)

# Not part of `make test`, which has the manual's examples on these versions.
STACK_TESTS = $(PYTEST) -n $(or $(WORKERS),4) test/clients/test_java*.py test/clients/test_scenarios.py \
    test/clients/test_order.py::test_a_full_table_or_a_split_pair_stops_only_its_partition
test-java-stacks: sanitized test-tools client-java $(JAVA_STACKS)/boot-3.5 $(JAVA_STACKS)/kafka-3.7
	JAVA_STACK=boot-3.5 $(STACK_TESTS) -k '(test_java or [spring) and not (manuals or begun_in)'
	JAVA_STACK=kafka-3.7 $(STACK_TESTS) -k '[java and not (begun_in or protocol)'

$(JAVA_FORMAT):
	@$(JAVA_TOOLS)
	$(JAVA_MVN) --non-recursive dependency:copy -DoutputDirectory=$(abspath $(@D)) \
	    -Dartifact=com.google.googlejavaformat:google-java-format:1.28.0:jar:all-deps

format-java: $(JAVA_FORMAT)
	@java $(JAVA_QUICK) -jar $< --replace $(JAVA_SOURCES)

# Compiles afresh, since a build that is up to date shows no warnings.
lint-client-java: $(JAVA_FORMAT)
	@$(NEED) shellcheck=shellcheck
	@java $(JAVA_QUICK) -jar $< --dry-run --set-exit-if-changed $(JAVA_SOURCES)
	rm -rf build/clients/java-lint
	$(JAVA_MVN) -Dwerror=true -Dout=build/clients/java-lint test-compile checkstyle:check
	shellcheck clients/java/drivers/driver.sh
