# The dashboard's tests, in Chromium, and its linters. Only the linters need Node.

.PHONY: test-dashboard lint-dashboard format-dashboard bench-dashboard dashboard-screenshot \
        dashboard-tools test-firefox test-leaders

WEB_LINT := build/dashboard-lint
WEB_BIN  := $(WEB_LINT)/node_modules/.bin
PRETTIER := $(WEB_BIN)/prettier --print-width 100 --log-level warn
WEB_TEXT := modules/web test/dashboard/eslint.config.js

test: test-dashboard
lint: lint-dashboard

$(VENV)/.dashboard: test/dashboard/requirements.txt $(VENV)/.done
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

dashboard-tools: test-tools $(VENV)/.dashboard
	@$(NEED) chromium=$${TEST_CHROMIUM:-chromium}

test-dashboard: sanitized dashboard-tools
	$(PYTEST) -n 2 test/dashboard

build/firefox-driver/.done: test/dashboard/requirements-firefox.txt $(VENV)/.done
	$(VENV)/bin/pip install --quiet --disable-pip-version-check --upgrade --target $(@D) -r $<
	@touch $@

# Touch and motion can be emulated only in Chromium.
test-firefox: sanitized test-tools build/firefox-driver/.done
	@$(NEED) firefox-esr=$${TEST_FIREFOX:-firefox-esr}
	PYTHONPATH=build/firefox-driver TEST_FIREFOX=$${TEST_FIREFOX:-firefox-esr} \
	    $(PYTEST) -n 2 test/dashboard -k 'not by_touch and not records_move'

# It starts three brokers of its own.
test-leaders: sanitized dashboard-tools
	TEST_BROKERS=none $(PYTEST) test/dashboard/leaders.py

# Prints how long each view takes with a million dead letters.
bench-dashboard: packages dashboard-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(BUILD)/retryd $(PYTEST) --quiet --capture=no test/dashboard/million.py

dashboard-screenshot: packages dashboard-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(BUILD)/retryd $(PYTEST) --quiet test/dashboard/screenshot.py

$(WEB_LINT)/.done: $(addprefix test/dashboard/,package.json package-lock.json eslint.config.js)
	@$(NEED) nodejs=node npm=npm
	@mkdir -p $(@D)
	cp $^ $(@D)
	npm ci --prefix $(@D) --ignore-scripts --no-audit --no-fund --loglevel error
	@touch $@

lint-dashboard: $(WEB_LINT)/.done
	$(PRETTIER) --check $(WEB_TEXT)
	$(WEB_BIN)/eslint --config $(WEB_LINT)/eslint.config.js --max-warnings 0 $(WEB_TEXT)
	$(WEB_BIN)/tsc --project test/dashboard

format-dashboard: $(WEB_LINT)/.done
	$(PRETTIER) --write $(WEB_TEXT)
