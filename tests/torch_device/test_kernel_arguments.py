"""Kernels from `compile` and `lang` take npu tensors as they are, on torch's current stream."""

import numpy as np
import pytest
import torch

import spmd_ascend
from spmd_ascend import lang as ac

SOURCE = """
struct Pair { const float* from; float* to; };
__global__ void twice(Pair pair) { pair.to[threadIdx.x] = 2 * pair.from[threadIdx.x]; }
__global__ void address(bfloat16_t* x, uint64_t* result) { *result = uint64_t(x); }
"""


@pytest.fixture(scope="module")
def ops(torch_npu):
    return spmd_ascend.compile(source=SOURCE)


@ac.simt_kernel
def increment(x: ac.gm[np.int32]):
    x[ac.threadIdx.x] += 1


def test_a_kernel_gets_the_tensors_own_address(npu, ops):
    view, result = torch.empty(8, dtype=torch.bfloat16, device="npu")[3:], np.zeros(1, np.uint64)
    ops.address[1, 1](view, result)
    assert result[0] == view.data_ptr()


def test_a_launch_goes_on_torchs_current_stream(npu):
    with torch.npu.stream(torch.npu.Stream()):
        x = torch.arange(8, dtype=torch.int32, device="npu")
        increment[1, 4](x[4:])
        assert (x * 2).tolist() == [0, 2, 4, 6, 10, 12, 14, 16]


@pytest.mark.parametrize("waits", [False, True])
def test_it_takes_torchs_streams(npu, ops, waits):
    x, y, side = torch.ones(4, device="npu"), torch.empty(4, device="npu"), torch.npu.Stream()
    if waits:
        side.wait_stream(torch.npu.current_stream())
    ops.twice[1, 4, 0, side]({"from": x, "to": y})
    if waits:
        side.synchronize()
        assert y.tolist() == [2] * 4
    else:
        with pytest.raises(spmd_ascend.AclError, match=r"(?s)stream-race.*wait_stream"):
            side.synchronize()


def test_a_graph_replays_it(npu):
    x, graph = torch.zeros(4, dtype=torch.int32, device="npu"), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        increment[1, 4](x)
    graph.replay()
    graph.replay()
    assert x.tolist() == [2] * 4


def test_tensors_that_do_not_fit_are_refused(npu):
    with pytest.raises(TypeError, match="takes a tensor of int32, not of float32"):
        increment[1, 4](torch.zeros(4, device="npu"))
    with pytest.raises(ValueError, match="not contiguous"):
        increment[1, 4](torch.zeros(8, dtype=torch.int32, device="npu")[::2])
