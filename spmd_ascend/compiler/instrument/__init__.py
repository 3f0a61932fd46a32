"""The passes that `check`, `profile`, seeds and clusters add."""
