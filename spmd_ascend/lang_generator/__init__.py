"""Generates the files through which `spmd_ascend.lang` knows the device API. `spmd_ascend.generate` runs it."""
