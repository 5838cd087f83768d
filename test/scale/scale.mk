# make test-scale  ten times the usual load, and input past each limit, under a memory cap.
#                  It takes minutes and some GiB of disk, so `make test` leaves it out.

.PHONY: test-scale

test-scale: packages test-tools
	@$(MAKE) --no-print-directory -s -j$$(nproc) all
	TEST_BINARY=$(abspath $(BUILD)/retryd) $(PYTEST) -s test/scale
