"""The layouts that an extension's kernels count on."""

import torch


def test_an_input_keeps_its_strides_and_an_output_like_it_is_contiguous(npu):
    host = torch.rand(3, 5).t()
    x = host.npu()
    assert (x.stride(), torch.empty_like(x).stride()) == ((1, 5), (3, 1))
    assert torch.empty_like(x, memory_format=torch.preserve_format).stride() == (1, 5)
    assert torch.equal(x.cpu(), host) and torch.equal(x.double().cpu(), host.double())
