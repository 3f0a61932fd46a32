"""Builds an operator's host side, and runs it in a process of its own."""
