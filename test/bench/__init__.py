"""The benchmark. docs/performance.md has the method, and __main__.py the settings."""
