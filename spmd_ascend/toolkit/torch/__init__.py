"""The sources of the stand-in for torch_npu, which `layout.py` turns into a folder of the toolkit."""
