"""torch's own operators are tasks of their stream, which touch exactly their bytes and wait only as a device does."""

import contextlib
import random

import numpy as np
import pytest
import torch
from torch.nn import functional

import spmd_ascend
from spmd_ascend.torch_device.operators import footprints
from spmd_ascend.torch_device.operators.layouts import Layout


@contextlib.contextmanager
def findings():
    """Of the block, on a device that was idle before it."""
    found = []
    torch.npu.synchronize()
    try:
        yield found
        torch.npu.synchronize()
    except spmd_ascend.AclError as error:
        found += error.findings
        with contextlib.suppress(spmd_ascend.AclError):
            torch.npu.synchronize()


def kinds_of(found):
    return {finding.kind for finding in found}


def on_side_stream(work, *arguments):
    with torch.npu.stream(side := torch.npu.Stream()):
        work(*arguments)
    return side


def ones(*shape):
    return torch.ones(shape, device="npu")


@pytest.mark.parametrize("is_mended", [False, True])
@pytest.mark.parametrize(
    ("use", "name"),
    [
        (lambda x: x + 1, "torch.add"),
        (lambda x: x.mul_(2), "Tensor.mul_"),
        (lambda x: x.softmax(0), "torch.softmax"),
        (lambda x: x.cpu(), "Tensor.cpu"),
        (lambda x: x[::2].cpu(), "Tensor.cpu"),
        (lambda x: x.half(), "Tensor.to"),
        (lambda x: x.clone(), "Tensor.clone"),
        (lambda x: x[0].item(), "Tensor.item"),
        (lambda x: x.allclose(x), "torch.allclose"),
        (lambda x: x.copy_(torch.zeros(8)), "Tensor.copy_"),
    ],
)
def test_a_race_names_the_operator_and_the_users_line(npu, use, name, is_mended):
    x = ones(8)
    with findings() as found:
        side = on_side_stream(x.fill_, 2)
        if is_mended:
            torch.npu.current_stream().wait_stream(side)
        use(x)
    assert kinds_of(found) == (set() if is_mended else {"stream-race"})
    for finding in found:
        assert name in finding.message and "Tensor.fill_" in finding.message
        assert (__file__, use.__code__.co_firstlineno) in {(at.file, at.line) for at in finding.locations}


# Each takes a matrix of 4 by 4, the indices [1, 3], a mask of those columns, and the values for a half of the matrix.
TOUCH_ODD_COLUMNS = {
    "view": lambda x, index, mask, half: x[:, 1::2].sum(),
    "view in place": lambda x, index, mask, half: x.t()[1::2].neg_(),
    "copy into a view": lambda x, index, mask, half: x[:, 1::2].copy_(torch.ones(4, 2)),
    "download of a view": lambda x, index, mask, half: x[:, 1::2].cpu(),
    "index": lambda x, index, mask, half: x[:, index - 4],
    "index by a mask": lambda x, index, mask, half: x[:, mask],
    "index_select": lambda x, index, mask, half: x.index_select(-1, index),
    "embedding": lambda x, index, mask, half: functional.embedding(index, x.t()),
    "embedding_bag": lambda x, index, mask, half: functional.embedding_bag(index[None], x.t()),
    "gather": lambda x, index, mask, half: x.gather(1, index.expand(4, 2)),
    "take": lambda x, index, mask, half: x.t().take(index * 4 + 2),
    "masked_select": lambda x, index, mask, half: x.masked_select(mask),
    "index_put_": lambda x, index, mask, half: x.t().index_put_((index,), half.t()),
    "index_copy_": lambda x, index, mask, half: x.index_copy_(1, index, half),
    "index_add_": lambda x, index, mask, half: x.index_add_(1, index, half),
    "index_fill_": lambda x, index, mask, half: x.index_fill_(1, index, 0),
    "scatter_": lambda x, index, mask, half: x.scatter_(1, index.expand(4, 2), half),
    "put_": lambda x, index, mask, half: x.put_(index + 8, half[0]),
    "masked_fill_": lambda x, index, mask, half: x.masked_fill_(mask, 0),
    "masked_scatter_": lambda x, index, mask, half: x.masked_scatter_(mask, half),
}


@pytest.mark.parametrize("name", TOUCH_ODD_COLUMNS)
def test_only_the_chosen_elements_can_race(npu, name):
    index, mask, half = torch.tensor([1, 3]).npu(), torch.tensor([False, True] * 2).npu(), ones(4, 2)
    for others, kinds in ((np.s_[:, ::2], set()), (np.s_[2, 3], {"stream-race"})):
        x = ones(4, 4)
        with findings() as found:
            on_side_stream(x[others].zero_)
            TOUCH_ODD_COLUMNS[name](x, index, mask, half)
        assert kinds_of(found) == kinds


def test_the_bytes_of_any_strided_view():
    choose = random.Random(0).randrange
    for _ in range(300):
        shape, strides = zip(*[(choose(1, 5), choose(9)) for _ in range(choose(1, 4))], strict=True)
        view = torch.arange(100, dtype=torch.int16).as_strided(shape, strides)
        runs = footprints.whole(Layout.of(view))
        covered = {start + byte for start in runs.starts for byte in range(runs.width)}
        assert covered == {2 * element + byte for element in view.flatten().tolist() for byte in range(2)}


@pytest.mark.parametrize(
    ("use", "races"),
    [
        (torch.zeros_like, False),
        (torch.rand_like, False),
        (lambda x: x.new_ones(3), False),
        (lambda x: torch.fill(x, 2), False),
        (lambda x: torch.addmm(x, ones(4, 4), ones(4, 4), beta=0), False),
        (lambda x: torch.addmm(x, ones(4, 4), ones(4, 4)), True),
    ],
)
def test_an_argument_that_gives_only_its_shape_is_not_read(npu, use, races):
    x = ones(4, 4)
    with findings() as found:
        on_side_stream(x.zero_)
        use(x)
    assert bool(found) == races


@pytest.mark.parametrize("training", [False, True])
def test_batch_norm_writes_its_statistics_only_in_training(npu, training):
    x, mean, variance = ones(2, 4), ones(4), ones(4)
    with findings() as found:
        on_side_stream(mean.sum)
        functional.batch_norm(x, mean, variance, training=training)
    assert bool(found) == training


def pinned(*shape, dtype=torch.float32):
    return torch.ones(shape, dtype=dtype).pin_memory()


WAIT = {
    "item": lambda y: y[0].item(),
    "equal": lambda y: y.equal(y),
    "nonzero": lambda y: y.nonzero(),
    "a mask as an index": lambda y: y[y > 0],
    "a store of values by a mask": lambda y: y.__setitem__(y > 0, y.clone()),
    "unique": lambda y: y.unique(),
    "a download": lambda y: y.cpu(),
    "an upload": lambda y: y.copy_(pinned(8)),
    "an upload into a view": lambda y: y[::2].copy_(torch.ones(4)),
    "pageable memory": lambda y: y.copy_(torch.ones(8), non_blocking=True),
}
DO_NOT_WAIT = {
    "arithmetic": lambda y: (y + 1).sum(),
    "indices": lambda y: y[y.long()],
    "a fill by a mask": lambda y: y.__setitem__(y > 0, 1),
    "a store of a number": lambda y: y.__setitem__(0, 1),
    "a known size": lambda y: y.repeat_interleave(y.long(), output_size=8),
    "a download": lambda y: y.to("cpu", non_blocking=True),
    "a download that converts a view": lambda y: y[::2].to("cpu", torch.float16, non_blocking=True),
    "an upload": lambda y: y.copy_(pinned(8), non_blocking=True),
    "an upload that converts and scatters": lambda y: y[::2].copy_(pinned(1, dtype=torch.int8), non_blocking=True),
    "an upload that gathers": lambda y: y.copy_(pinned(16)[::2], non_blocking=True),
    "a copy within the device": lambda y: y.clone(),
}


@pytest.mark.parametrize(
    ("step", "waits"),
    [pytest.param(step, table is WAIT, id=name) for table in (WAIT, DO_NOT_WAIT) for name, step in table.items()],
)
def test_what_orders_the_host(npu, step, waits):
    x, y = ones(8), ones(8)
    with findings() as found:
        x.zero_()
        step(y)
        on_side_stream(x.sum)
    assert kinds_of(found) == (set() if waits else {"stream-race"})


@pytest.mark.parametrize("name", WAIT)
def test_the_host_waits_only_for_the_current_stream(npu, name):
    x, y = ones(8), ones(8)
    with findings() as found:
        on_side_stream(x.zero_)
        WAIT[name](y)
        x.sum()
    assert kinds_of(found) == {"stream-race"}


def test_a_copy_between_devices_is_ordered_with_both_current_streams(npu):
    x, y = ones(8), torch.zeros(8, device="npu:1")
    y.add_(1).copy_(x.add_(1)).add_(1)
    x.zero_()
    assert y.tolist() == [3] * 8
