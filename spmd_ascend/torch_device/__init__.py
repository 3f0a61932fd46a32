"""The `npu` device of torch, on emulated devices. `installation.py` puts it together, and needs the `torch` extra."""

import contextlib

# The end of `import torch` installs the device, and must find none of its modules half imported.
with contextlib.suppress(ImportError):
    import torch  # noqa: F401
