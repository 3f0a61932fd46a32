"""A stand-in for torch_npu."""
