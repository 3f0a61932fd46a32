"""Gives the npu device a kernel for each of aten's operators that touches data.

Each is registered by name, and there is no fallback. So an operator of the user's that has no kernel for the device
fails as it does on a real one.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

import torch

from spmd_ascend.torch_device.operators import composites, copies, dispatch
from spmd_ascend.torch_device.operators.signatures import operator_named

_DEVICE_KEY = "PrivateUse1"
_COMPOSITE_KEYS = ("CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")

_LEFT_TO_TORCH = re.compile(
    r"""
    (
    # These only allocate, or only look at a tensor's description or change it.
    _?empty.* | new_empty.* | _?resize.* | set_? | detach_ | (un)?squeeze_ | t_ | transpose_ | as_strided_ | lift.*
    | is_\w+ | dense_dim | _has_same_storage_numel | _assert_tensor_metadata
    | _new_zeros_with_same_feature_meta | _unsafe_view | unsafe_split.* | _lazy_clone | _pin_memory | _make_dual.*
    # These are copies of a view, which needs the whole storage.
    | (?!index_)\w+_copy | clone | copy | (as_strided|diagonal|select|slice)_scatter
    # These fill a new tensor in place, and take no values from their arguments.
    | (new_)?(zeros|ones|full) | \w+_like | rand | randn | randint | scalar_tensor
    # Some of their tensors are on the CPU or on other devices.
    | _foreach_\w+ | _pack_padded_sequence | from_file
    # These are for other layouts, or have no tensors.
    | _?(nested|sparse)_\w+ | \w+_overrideable\w* | _print | \w*(assert_scalar|sym_constrain_range)\w*
    )(\..*)?
    # They end in the form that takes a generator.
    | randperm(\.out)? | native_dropout\.out
    # The host fetches their bounds.
    | (lin|log)space\..*Tensor.*
    """,
    re.VERBOSE,
)
"""Their kernels serve every device, and end in the operators that are registered here. Views are left alone too."""


@functools.cache
def register() -> torch.library.Library:
    """The kernels stay for as long as the result lives, which the cache sees to."""
    library = torch.library.Library("aten", "IMPL")
    for name, kernel in {**dict(_kernels_of_the_cpu()), **copies.KERNELS, **composites.KERNELS}.items():
        library.impl(name, kernel, _DEVICE_KEY)
    for name, kernel in composites.DIFFERENTIABLE_KERNELS.items():
        for key in (_DEVICE_KEY, f"Autograd{_DEVICE_KEY}"):
            library.impl(name, kernel, key)
    return library


def _kernels_of_the_cpu() -> list[tuple[str, Callable[..., Any]]]:
    """A composite runs whole too: that is quicker, and some choose their method by the device."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    kernels: list[tuple[str, Callable[..., Any]]] = []
    for full_name in torch._C._dispatch_get_all_op_names():
        namespace, _, name = full_name.partition("::")
        packet, _, overload = name.partition(".")
        if namespace != "aten" or _LEFT_TO_TORCH.fullmatch(name) or has_kernel(full_name, _DEVICE_KEY):
            continue
        runs_on_cpu = any(has_kernel(full_name, key) for key in ("CPU", *_COMPOSITE_KEYS))
        if runs_on_cpu and not _is_view(torch._C._get_schema(f"aten::{packet}", overload)):
            kernels.append((name, functools.partial(_kernel, name)))
    return kernels


def _is_view(schema: torch.FunctionSchema) -> bool:
    return any(result.alias_info and not result.alias_info.is_write for result in schema.returns)


def _kernel(name: str, /, *positional: Any, **named: Any) -> Any:
    operator = operator_named(name)
    return dispatch.run(operator, operator.bind(positional, named))
