"""The Python interface: compile, Runtime and stress."""
