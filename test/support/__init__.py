"""Helpers that the pytest suites share."""
