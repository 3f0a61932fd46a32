"""Runs launches on the nodes of a Ray cluster. docs/clusters.md has the protocol.

`pool`, `memory`, `launch` and `placement` are the host's side. The other modules run where Ray's driver is.
"""
