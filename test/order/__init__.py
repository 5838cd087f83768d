"""The proof of order within a key. order.mk says how to run it."""
