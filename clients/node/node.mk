# The Node client. If the machine's Node is too old for it, conda-forge's goes under build/.

.PHONY: client-node test-client-node lint-client-node format-client-node generate-client-node \
        clean-client-node

NODE_DIR     := clients/node
NODE_OUT     := build/clients/node
NODE_BIN     := $(abspath $(NODE_OUT))/runtime/bin
NODE_RUN     := cd $(NODE_DIR) && export PATH="$(NODE_BIN):$$PWD/node_modules/.bin:$$PATH" &&
NODE_MODULES := $(NODE_DIR)/node_modules/.package-lock.json
NODE_SOURCES := $(wildcard $(NODE_DIR)/src/*.ts $(NODE_DIR)/src/*/*.ts) $(NODE_DIR)/tsconfig.json
NODE_TEXT    := src test '*.js' '*.json' ../../package.json '!src/pb' '!package-lock.json'
NODE_IS_NEW  := const [a, b] = process.versions.node.split(".").map(Number); \
                process.exit(a > 24 || (a == 24 && b >= 6) || (a == 22 && b >= 22) ? 0 : 1)

client-node: $(NODE_OUT)/driver

clean: clean-client-node

clean-client-node:
	rm -rf $(NODE_DIR)/dist $(NODE_DIR)/node_modules

$(NODE_OUT)/.runtime:
	@mkdir -p $(@D)
	@node -e '$(NODE_IS_NEW)' 2>/dev/null || { \
	    command -v micromamba >/dev/null || { echo "Install Node 22.22 or 24.6, or micromamba" >&2; exit 1; }; \
	    micromamba create --quiet --yes --prefix $(abspath $(@D))/runtime --override-channels \
	        --channel conda-forge 'nodejs>=22.22,<23'; }
	@touch $@

$(NODE_MODULES): $(NODE_DIR)/package.json $(NODE_DIR)/package-lock.json $(NODE_OUT)/.runtime
	$(NODE_RUN) npm ci --ignore-scripts --no-audit --no-fund --loglevel error
	@touch $@

# The strict type check too. The driver imports the package by its name, and so gets what is built.
$(NODE_OUT)/driver: $(NODE_SOURCES) $(NODE_MODULES)
	$(NODE_RUN) rm -rf dist && tsc
	printf '#!/bin/sh\nexport PATH="%s:$$PATH" NODE_COMPILE_CACHE="%s"\nexec node "%s" "$$@"\n' \
	    $(NODE_BIN) $(abspath $(@D))/cache $(abspath $(NODE_DIR))/test/driver.ts >$@
	chmod +x $@

test-client-node: $(NODE_MODULES)
	$(NODE_RUN) node --test-reporter=dot --disable-warning=ExperimentalWarning test/all.ts

$(NODE_OUT)/retry_pb.ts: proto/retry.proto $(NODE_MODULES)
	@$(NEED) protobuf-compiler=protoc
	$(NODE_RUN) protoc -I$(abspath proto) --es_out=$(abspath $(@D)) \
	    --es_opt=target=ts,erasable_syntax=true $(abspath $<)

generate-client-node: $(NODE_OUT)/retry_pb.ts
	cp $< $(NODE_DIR)/src/pb/

lint-client-node: client-node $(NODE_OUT)/retry_pb.ts
	diff $(NODE_OUT)/retry_pb.ts $(NODE_DIR)/src/pb/retry_pb.ts
	$(NODE_RUN) prettier --check --log-level warn $(NODE_TEXT)
	$(NODE_RUN) eslint --max-warnings 0

format-client-node: $(NODE_MODULES)
	$(NODE_RUN) prettier --write --log-level warn $(NODE_TEXT)
