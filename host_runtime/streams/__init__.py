"""Streams, their tasks, and the host threads that wait for them."""
