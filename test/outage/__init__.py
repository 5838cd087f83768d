"""Outages of a real PostgreSQL. docs/performance.md has the method."""
