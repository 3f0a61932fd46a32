"""What `import torch` calls, through the stand-in's entry point."""

import contextlib


def load() -> None:
    """Any program in the shell may import torch, so this never fails. `import torch_npu` says what is wrong."""
    with contextlib.suppress(Exception):
        from spmd_ascend.torch_device import requirements

        requirements.check()
        from spmd_ascend.torch_device import installation

        installation.install()
