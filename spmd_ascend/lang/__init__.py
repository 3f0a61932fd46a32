"""Kernels in Python."""
