"""The kinds of consumer that keep order, each with its driver and that driver's options."""

CONSUMERS = {
    "c": ("c", {}),
    "go": ("go", {}),
    "java": ("java", {}),
    "node": ("node", {}),
    "python": ("python", {}),
    "spring": ("spring", {}),
    "spring-batch": ("spring", {"batch": True}),
}
