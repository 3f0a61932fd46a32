"""Operator projects: folders with an op_host and an op_kernel. docs/operators.md says how a call works."""
