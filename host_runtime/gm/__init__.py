"""Global memory (GM) and pinned host memory."""
