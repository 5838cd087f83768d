# retryd on the dead letters that real frameworks write.

.PHONY: test-adopted test-frameworks lint-adopted

ADOPTED_JAVA := $(shell find test/adopted/src -name '*.java')
ADOPTED_MVN   = $(QUICK_MVN) -f test/adopted/pom.xml
FRAMEWORKS   := test/adopted/frameworks
WATERMILL_GO := $(abspath clients/go/go.sh) -C $(FRAMEWORKS)/watermill

test: test-adopted
lint: lint-adopted

build/adopted/.built: $(ADOPTED_JAVA) test/adopted/pom.xml
	@$(JAVA_TOOLS)
	rm -rf $(@D)
	$(ADOPTED_MVN) compile dependency:copy-dependencies -DincludeScope=runtime
	@touch $@

test-adopted: sanitized test-tools build/adopted/.built
	$(PYTEST) test/adopted --ignore $(FRAMEWORKS)

# Not part of `make test`: each of these brings a large set of dependencies of its own.
FRAMEWORK_FILES  := $(shell find $(FRAMEWORKS) -name pom.xml -o -path '*/src/*' -type f)
FRAMEWORK_BUILDS := $(patsubst %,build/frameworks/%/.built,cloud-stream quarkus share-group)
FRAMEWORK_GOAL   := dependency:copy-dependencies -DincludeScope=runtime
build/frameworks/quarkus/.built: FRAMEWORK_GOAL := jar:jar quarkus:build

$(FRAMEWORK_BUILDS): build/frameworks/%/.built: $(FRAMEWORK_FILES)
	@$(JAVA_TOOLS)
	rm -rf $(@D)
	$(QUICK_MVN) -f $(FRAMEWORKS)/$*/pom.xml compile $(FRAMEWORK_GOAL)
	@touch $@

build/frameworks/watermill: $(wildcard $(FRAMEWORKS)/watermill/*)
	@$(GO_TOOLS)
	$(WATERMILL_GO) build -race -o $(abspath $@) .
	@touch $@

test-frameworks: sanitized test-tools $(FRAMEWORK_BUILDS) build/frameworks/watermill
	$(WATERMILL_GO) vet -race .
	$(PYTEST) $(FRAMEWORKS)

lint-adopted: $(JAVA_FORMAT)
	@java $(JAVA_QUICK) -jar $< --dry-run --set-exit-if-changed $(ADOPTED_JAVA) $(filter %.java,$(FRAMEWORK_FILES))
	rm -rf build/adopted-lint
	$(ADOPTED_MVN) -Dwerror=true -Dout=build/adopted-lint compile checkstyle:check
	changes=$$("$$($(WATERMILL_GO) env GOROOT)/bin/gofmt" -d $(FRAMEWORKS)) && test -z "$$changes" || { echo "$$changes"; false; }
