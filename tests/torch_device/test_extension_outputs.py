"""What the kernels of an extension count on in their outputs."""

import torch

import spmd_ascend


def test_an_input_keeps_its_strides_and_an_output_like_it_is_contiguous(npu):
    host = torch.rand(3, 5).t()
    x = host.npu()
    assert (x.stride(), torch.empty_like(x).stride()) == ((1, 5), (3, 1))
    assert torch.empty_like(x, memory_format=torch.preserve_format).stride() == (1, 5)
    assert torch.equal(x.cpu(), host) and torch.equal(x.double().cpu(), host.double())


def test_a_kernel_fills_an_output_whose_junk_is_deferred(npu):
    """Whole pages of a new tensor get their junk when they are first touched, which must come before the stores."""
    fill = spmd_ascend.compile(source="__global__ void fill(float* x) { x[threadIdx.x * 32768] = threadIdx.x; }").fill
    out = torch.empty(32, 32768, device="npu")
    fill[1, 32](out)
    assert out[:, 0].tolist() == list(range(32))
