"""Makes or reads the cases of `spmd-ascend test`, and judges their results."""
