"""The `spmd-ascend` command."""
