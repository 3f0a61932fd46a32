"""The passes that every build needs."""
