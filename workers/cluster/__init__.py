"""What runs on a node of a cluster: one Ray actor, which keeps the node's cache of GM, and its worker processes."""
