"""Outages of a real PostgreSQL. test/README.md has the method."""
