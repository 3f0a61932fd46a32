"""Serves the aclrt calls of the libraries that Python has loaded, and torch, on a Runtime of the same process."""
