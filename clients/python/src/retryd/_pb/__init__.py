"""Generated from proto/retry.proto by `make generate-client-python`."""
