"""Runs launches on the nodes of a Ray cluster. docs/clusters.md has the protocol.

The modules here are the host's side. Those in `driver` run where Ray's driver is, and `options` is known to both.
"""
