"""The bytes of its tensors that an operator reads and writes.

Method. An operator reads all the elements of each argument, and also writes those of one that its schema marks. It
only writes an `out`. The tables here have the exceptions: arguments whose values do not matter, and those of which
indices or a mask choose some elements.

Source. torch's documentation of each operator.

What it can miss. Nothing, but it says too much of an operator that skips elements by another rule, as `triu_` does.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache

import numpy as np
import torch

from spmd_ascend.torch_device.operators.layouts import Layout, Offsets, Runs
from spmd_ascend.torch_device.operators.signatures import Arguments, Operator, is_mask

_SELF_IS_UNREAD = re.compile(
    r"""
    # They overwrite it, or take only its shape.
    (fill|zero|uniform|random|exponential|geometric|cauchy|log_normal)_?\..* | (copy|normal|bernoulli)_\..*
    | normal_functional\..* | bernoulli\.(p|Tensor|float_out|Tensor_out)
    | (index_copy|index_fill|masked_fill|masked_scatter)_\..* | scatter_\.(src|value)
    # The gradient does not depend on the input.
    | _?(adaptive_|fractional_)?(avg|max)_pool\dd(_with_indices)?_backward\..*
    | (reflection|replication)_pad\dd_backward\..* | nll_loss(2d)?_backward\..*
    """,
    re.VERBOSE,
)

_SCALE_SELF_BY_BETA = frozenset({"addmm", "addmv", "addr", "addbmm", "baddbmm"})
_MAY_ACCUMULATE = frozenset({"index_put_", "_index_put_impl_", "put_"})
_ONLY_WRITTEN = frozenset(
    [(family, parameter) for family in ("_cummax_helper", "_cummin_helper") for parameter in ("values", "indices")]
    + [("rrelu_with_noise", "noise"), ("rrelu_with_noise_", "noise"), ("rrelu_with_noise_functional", "noise")]
)

CHOOSERS = ("index", "indices", "mask")
"""The parameters that choose elements of other tensors."""

_FIRST = np.zeros(1, np.int64)


def is_read(operator: Operator, parameter: str, arguments: Arguments) -> bool:
    if parameter != "self":
        return parameter not in operator.outs and (operator.family, parameter) not in _ONLY_WRITTEN
    if operator.family in _MAY_ACCUMULATE:
        return bool(arguments.get("accumulate"))
    if operator.family.removesuffix("_") in _SCALE_SELF_BY_BETA:
        return bool(arguments.get("beta", 1))
    return _reads_self(operator)


@cache
def _reads_self(operator: Operator) -> bool:
    return not _SELF_IS_UNREAD.fullmatch(f"{operator.family}.{operator.overload}")


def whole(layout: Layout) -> Runs:
    """Like all the runs here, they count from the tensor's first element."""
    return Runs.of_blocks(_FIRST, layout.shape, layout.strides, layout.dtype.itemsize)


@cache
def chooses(operator: Operator) -> bool:
    """Whether it may touch less than the whole of a tensor."""
    return any(family == operator.family for family, _ in _RULES)


def touched(operator: Operator, parameter: str, layout: Layout, arguments: Arguments) -> Runs:
    """The arguments are the CPU's aliases. Bad ones give the whole tensor, and the operator then raises its error."""
    rule = _RULES.get((operator.family, parameter))
    if rule is None or not layout.shape:
        return whole(layout)
    try:
        return rule(layout, arguments)
    except (IndexError, ValueError, RuntimeError):
        return whole(layout)


def _positions(index: torch.Tensor, length: int) -> Offsets:
    positions = index.numpy().astype(np.int64, copy=False)
    if not positions.size:
        return positions
    lowest = positions.min()
    if lowest < -length or positions.max() >= length:
        raise IndexError
    return positions % length if lowest < 0 else positions


def _blocks(layout: Layout, firsts: Offsets, chosen_dimensions: Collection[int]) -> Runs:
    """Each block has all of the other dimensions."""
    firsts = np.ravel(firsts)
    if (firsts[1:] <= firsts[:-1]).any():
        firsts = np.sort(firsts)
        firsts = firsts[np.append(True, firsts[1:] != firsts[:-1])]
    shape = [1 if dimension in chosen_dimensions else length for dimension, length in enumerate(layout.shape)]
    return Runs.of_blocks(firsts, shape, layout.strides, layout.dtype.itemsize)


def _at(layout: Layout, positions: Mapping[int, Offsets]) -> Runs:
    """The positions are by dimension, and broadcast."""
    return _blocks(layout, sum((own * layout.strides[dim] for dim, own in positions.items()), _FIRST), positions)


def _in_flat_order(layout: Layout, numbers: Offsets) -> Runs:
    steps = np.cumprod([1, *layout.shape[:0:-1]])[::-1]
    if layout.strides == tuple(steps):
        return _blocks(layout, numbers, range(len(layout.shape)))
    return _at(layout, dict(enumerate(np.unravel_index(numbers, layout.shape))))


def _dimension(layout: Layout, arguments: Arguments) -> int:
    return range(len(layout.shape))[int(arguments["dim"])]


def _slices(layout: Layout, arguments: Arguments) -> Runs:
    dimension = _dimension(layout, arguments)
    return _at(layout, {dimension: _positions(arguments["index"], layout.shape[dimension])})


def _rows(layout: Layout, arguments: Arguments) -> Runs:
    return _at(layout, {0: _positions(arguments["indices"], layout.shape[0])})


def _subscripted(layout: Layout, arguments: Arguments) -> Runs:
    positions: list[Offsets | None] = []
    for index in arguments["indices"]:
        if index is None:
            positions.append(None)
        elif is_mask(index):
            _require_within(index.shape, layout.shape[len(positions) :][: index.dim()])
            positions += np.nonzero(index.numpy())
        else:
            positions.append(_positions(index, layout.shape[len(positions)]))
    return _at(layout, {dimension: own for dimension, own in enumerate(positions) if own is not None})


def _require_within(shape: Sequence[int], bounds: Sequence[int]) -> None:
    if any(length > bound for length, bound in zip(shape, bounds, strict=True)):
        raise IndexError


def _gathered(layout: Layout, arguments: Arguments) -> Runs:
    index, dimension = torch.atleast_1d(arguments["index"]), _dimension(layout, arguments)
    others = [1 if other == dimension else length for other, length in enumerate(index.shape)]
    _require_within(others, layout.shape)
    positions = dict(enumerate(np.indices(others, sparse=True)))
    return _at(layout, {**positions, dimension: _positions(index, layout.shape[dimension])})


def _as_large_as_index(layout: Layout, arguments: Arguments) -> Runs:
    shape = arguments["index"].shape or (1,)
    _require_within(shape, layout.shape)
    return Runs.of_blocks(_FIRST, shape, layout.strides, layout.dtype.itemsize)


def _taken(layout: Layout, arguments: Arguments) -> Runs:
    return _in_flat_order(layout, _positions(arguments["index"], int(np.prod(layout.shape))))


def _masked(layout: Layout, arguments: Arguments) -> Runs:
    return _in_flat_order(layout, np.flatnonzero(np.broadcast_to(arguments["mask"].numpy(), layout.shape)))


def _one_for_each_masked(layout: Layout, arguments: Arguments) -> Runs:
    mask, _ = np.broadcast_arrays(arguments["mask"].numpy(), np.broadcast_to(0, arguments["self"].shape))
    count = int(np.count_nonzero(mask))
    _require_within([count], [int(np.prod(layout.shape))])
    return _in_flat_order(layout, np.arange(count))


_RULES: dict[tuple[str, str], Callable[[Layout, Arguments], Runs]] = {
    (family, parameter): rule
    for rule, parameter, families in [
        (_slices, "self", "index_select index_copy_ index_add_ index_fill_ index_reduce_"),
        (_rows, "weight", "embedding _embedding_bag _embedding_bag_forward_only"),
        (_rows, "self", "embedding_renorm_"),
        (_subscripted, "self", "index _unsafe_index index_put_ _index_put_impl_"),
        (_gathered, "self", "gather scatter_ scatter_add_ scatter_reduce_"),
        (_as_large_as_index, "src", "scatter scatter_ scatter_add scatter_add_ scatter_reduce scatter_reduce_"),
        (_taken, "self", "take put_"),
        (_masked, "self", "masked_select masked_fill_ masked_scatter_"),
        (_one_for_each_masked, "source", "masked_scatter masked_scatter_"),
    ]
    for family in families.split()
}
