"""What is known of one of aten's operators: its parameters, its name in reports, and whether the host waits for it."""

from __future__ import annotations

import contextlib
import contextvars
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch

Arguments = dict[str, Any]
"""By the names of the parameters. Those that have their default values may be absent."""

_USERS_NAMES = {
    "index": "Tensor.__getitem__",
    "_index_put_impl_": "Tensor.index_put_",
    "_unique2": "torch.unique",
    "unique_dim": "torch.unique",
    "_scaled_dot_product_flash_attention_for_cpu": "torch.nn.functional.scaled_dot_product_attention",
}

_RESULT_IS_FOR_THE_HOST = frozenset(
    {"nonzero", "masked_select", "bincount", "linalg_lstsq", "_linalg_check_errors"}
    | {"_unique", "_unique2", "unique_dim", "unique_consecutive", "unique_dim_consecutive"}
)
"""The shape of the result, or whether there is one, depends on the values."""

_PUT_BY_INDICES = ("index_put", "index_put_", "_index_put_impl_", "_unsafe_index_put")

_UPDATE_STATISTICS = ("native_batch_norm", "batch_norm_update_stats")
"""They change `running_mean` and `running_var`, although their schemas do not say so."""

_STATISTICS = frozenset({"running_mean", "running_var"})

_outer_name = contextvars.ContextVar[str | None]("outer_name", default=None)


@contextlib.contextmanager
def reported_as(name: str) -> Iterator[None]:
    """For an operator that is made of others, which the user has never called."""
    token = _outer_name.set(reported_name(name))
    try:
        yield
    finally:
        _outer_name.reset(token)


def reported_name(own: str) -> str:
    return _outer_name.get() or own


def is_mask(value: object) -> bool:
    return getattr(value, "dtype", None) in (torch.bool, torch.uint8)


class Operator:
    """`family` is its name without the overload, as in "add_"."""

    def __init__(self, name: str) -> None:
        self.family, _, self.overload = name.partition(".")
        overload = getattr(getattr(torch.ops.aten, self.family), self.overload or "default")
        self._function: Callable[..., Any] = overload._op
        parameters = overload._schema.arguments
        self._names = [parameter.name for parameter in parameters]
        self.tensor_parameters = [parameter.name for parameter in parameters if "Tensor" in str(parameter.type)]
        self._written = frozenset(one.name for one in parameters if one.alias_info and one.alias_info.is_write)
        self.outs = frozenset(one.name for one in parameters if one.kwarg_only and one.name in self._written)
        self._takes_numbers = torch._C._should_allow_numbers_as_tensors(self.family)
        self.is_random = "generator" in self._names
        self.users_name = _users_name(self.family)

    def bind(self, positional: Sequence[Any], named: Arguments) -> Arguments:
        """torch hands a kernel in Python a number where its caller has wrapped one, and few operators take it back."""
        arguments = dict(zip(self._names, positional, strict=False), **named)
        if not self._takes_numbers:
            for name in self.tensor_parameters:
                if isinstance(number := arguments.get(name), int | float | complex):
                    others = (value for value in arguments.values() if isinstance(value, torch.Tensor))
                    arguments[name] = torch.tensor(number, dtype=torch.result_type(next(others), number), device="cpu")
        return arguments

    def written(self, arguments: Arguments) -> frozenset[str]:
        """The parameters whose tensors this call changes."""
        if arguments.get("training") is False:
            return self._written - _STATISTICS - {"noise"}
        return self._written | _STATISTICS if self.family in _UPDATE_STATISTICS else self._written

    def needs_host(self, arguments: Arguments) -> bool:
        """Whether a device would have to hand the host a value before the call could return."""
        if self.family in ("index", "_unsafe_index"):
            return any(map(is_mask, arguments["indices"]))
        if self.family in _PUT_BY_INDICES:  # it compares the number of the values with that of the chosen elements
            return any(map(is_mask, arguments["indices"])) and arguments["values"].numel() != 1
        if self.family == "repeat_interleave":
            return arguments.get("output_size") is None
        if self.family == "_ctc_loss":
            return self.overload.startswith("Tensor")
        return self.family in _RESULT_IS_FOR_THE_HOST

    def call(self, arguments: Arguments, generator: torch.Generator | None) -> Any:
        """The tensors and the generator are the CPU's."""
        return self._function(**({**arguments, "generator": generator} if self.is_random else arguments))


operator_named = functools.cache(Operator)


def _users_name(family: str) -> str:
    if family in _USERS_NAMES:
        return _USERS_NAMES[family]
    if family.endswith("_") and hasattr(torch.Tensor, family):
        return f"Tensor.{family}"
    plain = family.lstrip("_").removeprefix("native_").removesuffix("_forward").removesuffix("_with_indices")
    module, _, member = plain.partition("_")
    if module in ("linalg", "special", "fft") and hasattr(getattr(torch, module), member):
        return f"torch.{module}.{member}"
    for prefix, owner in (("torch", torch), ("torch.nn.functional", torch.nn.functional), ("Tensor", torch.Tensor)):
        if hasattr(owner, plain):
            return f"{prefix}.{plain}"
    return f"aten::{family}"
