"""The benchmark. README.md has the method, and __main__.py the settings."""
