.PHONY: watch-tier

test-integration: client-python

# Takes over a minute, so it is not part of `make test`.
watch-tier: sanitized test-tools client-python
	$(PYTEST) -s test/integration/watch_real_tier.py
