# retryd on the dead letters that the real Spring Kafka, Kafka Connect and Kafka Streams write.

.PHONY: test-adopted lint-adopted

ADOPTED_JAVA := $(shell find test/adopted/src -name '*.java')
ADOPTED_MVN   = $(QUICK_MVN) -f test/adopted/pom.xml

test: test-adopted
lint: lint-adopted

build/adopted/.built: $(ADOPTED_JAVA) test/adopted/pom.xml
	@$(JAVA_TOOLS)
	rm -rf $(@D)
	$(ADOPTED_MVN) compile dependency:copy-dependencies -DincludeScope=runtime
	@touch $@

test-adopted: sanitized test-tools build/adopted/.built
	$(PYTEST) test/adopted

lint-adopted: $(JAVA_FORMAT)
	@java $(JAVA_QUICK) -jar $< --dry-run --set-exit-if-changed $(ADOPTED_JAVA)
	rm -rf build/adopted-lint
	$(ADOPTED_MVN) -Dwerror=true -Dout=build/adopted-lint compile checkstyle:check
