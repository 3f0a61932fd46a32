"""Gives torch its `npu` device, for the rest of the process. That starts no runtime."""

from __future__ import annotations

import atexit
import sys

import torch

from spmd_ascend.torch_device import adapter, autocast, callbacks, kernel_arguments, npu, operators, refusals

_NAME = "npu"
_UNCLAIMED = "privateuseone"


def install() -> None:
    """All that may fail comes first, so that a failure leaves torch as it was."""
    if getattr(torch, _NAME, None) is npu:
        return
    if (owner := torch._C._get_privateuse1_backend_name()) != _UNCLAIMED:
        raise ImportError(f"torch has room for one device from outside, and another package has made it '{owner}'")
    native = adapter.native()

    torch.utils.rename_privateuse1_backend(_NAME)
    torch._register_device_module(_NAME, npu)
    torch.utils.generate_methods_for_privateuse1_backend(for_storage=True)
    native.install(callbacks)
    atexit.register(native.detach)
    operators.register()
    kernel_arguments.register()
    autocast.register()
    refusals.register()
    _print_from_the_cpu()
    make_importable(f"torch.{_NAME}")


def _print_from_the_cpu() -> None:
    """torch's formatter branches on the elements, and a failed test's report prints tensors that may be unwritten."""
    on_its_device = torch._tensor_str._tensor_str

    def text_of(tensor: torch.Tensor, indent: int) -> str:
        text: str = on_its_device(tensor.cpu() if tensor.device.type == _NAME else tensor, indent)
        return text

    torch._tensor_str._tensor_str = text_of


def make_importable(name: str) -> None:
    """Under that name, an import finds the very modules of `npu`, so that a test's patch reaches all who use them."""
    sys.modules[name] = npu
    for module in ("amp", "graphs", "memory", "random", "streams"):
        sys.modules[f"{name}.{module}"] = getattr(npu, module)
