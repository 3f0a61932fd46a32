"""One launch, from the parts of `<<<...>>>` to its result."""
