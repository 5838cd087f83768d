"""The kinds of consumer that keep order, each with its driver and that driver's options."""

CONSUMERS = {
    "c": ("c", {}),
    "go": ("go", {}),
    "python": ("python", {}),
}
