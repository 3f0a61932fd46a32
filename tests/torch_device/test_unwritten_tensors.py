"""torch's own operators may read what nothing has written, and their results then count as unwritten too."""

import re
import warnings

import pytest
import torch

import spmd_ascend

SOURCE = """
__global__ void fill(float* y) { y[threadIdx.x] = threadIdx.x + 1; }
__global__ void fill_and_count(float* y, int* count, int rows) {
    y[threadIdx.x] = 1;
    if (threadIdx.x == 0) *count = rows;
}
__global__ void twice(const float* x, float* y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
"""


@pytest.fixture(scope="module")
def ops(torch_npu):
    return spmd_ascend.compile(source=SOURCE)


def partly_written(written=6, dtype=torch.float32):
    """Of 8 elements."""
    x = torch.empty(8, dtype=dtype, device="npu")
    x[:written] = torch.arange(1, written + 1)
    return x


def warning_of_download(tensor):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tensor.cpu()
        torch.npu.synchronize()
    return "".join(str(warning.message) for warning in caught)


def unwritten_elements(tensor):
    """As the warning of its download lists them."""
    headline = warning_of_download(tensor).partition("\n")[0]
    spans = re.findall(r"(?:elements?|bytes?) (\d+)(?::(\d+))? of", headline)
    return [number for first, end in spans for number in range(int(first), int(end or int(first) + 1))]


def is_valid():
    return torch.arange(8, device="npu") < 6


def written_to(change):
    return lambda x: (change(x), x)[1]


TAIL, ALL = [6, 7], list(range(8))
RESULTS = {
    "itself": (lambda x: x, TAIL),
    "add": (lambda x: x + 1, TAIL),
    "add in place": (lambda x: x.add_(1), TAIL),
    "out that grows": (lambda x: torch.neg(x, out=x.new_empty(0)), TAIL),
    "clone": (lambda x: x.clone(), TAIL),
    "conversion": (lambda x: x.to(torch.bfloat16), TAIL),
    "strided download": (lambda x: x[1::2], [3]),
    "cat": (lambda x: torch.cat([x[4:], x[:2]]), [2, 3]),
    "flip": (lambda x: x.flip(0), [0, 1]),
    "cumsum": (lambda x: x.flip(0).cumsum(0), ALL),
    "sums of rows": (lambda x: x.view(4, 2).sum(1), [3]),
    "product": (lambda x: x.view(4, 2) @ torch.ones(2, 2, device="npu"), TAIL),
    "relu": (lambda x: x.relu(), TAIL),
    "isinf": (lambda x: x.isinf(), TAIL),
    "equal to a number": (lambda x: x == 3.7, TAIL),
    "isin": (lambda x: torch.isin(x, x[2:4]), TAIL),
    "less than another": (lambda x: x < partly_written(), TAIL),
    "exclusive or": (lambda x: (x > 0) ^ (partly_written() > 0), TAIL),
    "logical_xor": (lambda x: x.logical_xor(x.clone()), TAIL),
    "argmax of pairs": (lambda x: x.view(4, 2)[:, None].expand(4, 2, 2).contiguous().argmax(2).flatten(), TAIL),
    "a NaN survives a factor of zero": (lambda x: x * is_valid(), TAIL),
    "an integer does not": (lambda x: x.int() * is_valid(), []),
    "nor does a finite value": (lambda x: x.nan_to_num() * 0, []),
    "which is still unwritten": (lambda x: x.nan_to_num() * 2, TAIL),
    "a divisor": (lambda x: 840 // partly_written(dtype=torch.int32), TAIL),
    "where": (lambda x: torch.where(is_valid(), x, 0), []),
    "where by it": (lambda x: torch.where(x > 0, 1, 2), TAIL),
    "masked_fill": (lambda x: x.masked_fill(~is_valid(), 0).softmax(0), []),
    "masked_fill_ of some": (lambda x: x.masked_fill_(torch.arange(8, device="npu") == 6, 0), [7]),
    "masked_fill_ by it": (lambda x: torch.ones(8, device="npu").masked_fill_(x > 0, 0), TAIL),
    "index": (lambda x: x[[0, 7, 1]], [1]),
    "index_put_ into it": (written_to(lambda x: x.__setitem__([7], 1)), [6]),
    "index_put_ of it": (lambda x: torch.ones(8, device="npu").index_put_((torch.tensor([2, 0]),), x[5:7]), [0]),
    "index_add_": (lambda x: x.index_add_(0, torch.tensor([0, 7]).npu(), torch.ones(2).npu()), TAIL),
    "out": (lambda x: torch.arange(8.0, out=x), []),
    "random numbers": (lambda x: torch.normal(x, 1.0), TAIL),
    "zeros_like": (torch.zeros_like, []),
    "bytes": (lambda x: x.view(torch.uint8)[22:26].view(2, 2).t().contiguous(), [1, 3]),
}


@pytest.mark.parametrize("name", RESULTS)
def test_which_elements_of_a_result_are_unwritten(npu, name):
    compute, unwritten = RESULTS[name]
    assert unwritten_elements(compute(partly_written())) == unwritten


def test_nothing_is_unwritten_in_the_results_of_written_tensors(npu):
    for name in RESULTS.keys() - {"less than another", "exclusive or", "a divisor"}:
        assert unwritten_elements(RESULTS[name][0](partly_written(8))) == []


@pytest.mark.parametrize(
    "dtype",
    [torch.bool, torch.int8, torch.uint16, torch.half, torch.complex128, torch.float8_e4m3fn, torch.float4_e2m1fn_x2],
)
def test_elements_of_any_dtype(npu, dtype):
    x = torch.empty(8, dtype=dtype, device="npu")
    x[:6].view(torch.uint8).fill_(1)
    assert unwritten_elements(torch.cat([x[4:], x[:2]])) == [2, 3]


def test_the_trials_leave_the_values_and_the_generator_alone(npu):
    def noisy(written):
        torch.manual_seed(0)
        return torch.normal(partly_written(written), 1.0).add_(1)[:6].cpu(), torch.rand(4, device="npu").cpu()

    torch.testing.assert_close(noisy(6), noisy(8), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x: x.sum().item(), "the result of Tensor.item depends on"),
        (lambda x: bool(x[7]), "the result of Tensor.item depends on"),
        (lambda x: x.equal(partly_written(8)), "the result of torch.equal depends on"),
        (lambda x: x.allclose(partly_written(8)), "the result of torch.allclose depends on"),
        (lambda x: x.nonzero(), "the shape of the result of torch.nonzero depends on"),
        (lambda x: x[x > 2], "the shape of the result of Tensor.__getitem__ depends on"),
        (lambda x: x.int().bincount(), "whether torch.bincount fails depends on"),
        (lambda x: torch.ones(9, device="npu")[x.long()], "Tensor.__getitem__ uses an index that nothing has written"),
        (lambda x: torch.ones(9, device="npu").scatter_(0, x.long(), 0), "Tensor.scatter_ uses an index that"),
    ],
)
def test_what_the_host_would_see_is_an_error(npu, use, message):
    use(partly_written(8))
    torch.npu.synchronize()
    with pytest.raises(spmd_ascend.AclError) as raised:
        use(partly_written())
        torch.npu.synchronize()
    (finding,) = raised.value.findings
    assert finding.kind == "uninitialized" and finding.message.startswith(message)
    assert (__file__, use.__code__.co_firstlineno) in {(at.file, at.line) for at in finding.locations}


def test_an_answer_that_the_written_elements_decide_is_no_error(npu):
    x = partly_written()
    assert x.any() and not x.equal(partly_written(8) + 1) and x[:6].sum().item() == 21


def test_a_mistake_in_the_arguments_is_not_blamed_on_unwritten_values(npu):
    for mistake in (torch.add, torch.eq):
        with pytest.raises(RuntimeError, match="must match the size"):
            mistake(partly_written(), partly_written()[1:])


@pytest.mark.parametrize("derive", [lambda y: y, lambda y: y + 1, lambda y: y.half().clone()])
@pytest.mark.parametrize("written", [64, 63, 60, 32, 1])
def test_a_tail_that_a_kernel_has_missed(npu, ops, derive, written):
    y = torch.empty(64, device="npu")
    ops.fill[1, written](y)
    warning = warning_of_download(derive(y))
    if written == 64:
        assert not warning
    else:
        assert "Tensor.cpu downloads" in warning and "fill left them alone" in warning
        assert ("63" if written == 63 else f"{written}:64") in warning.partition("\n")[0]


@pytest.mark.parametrize("derive", [lambda y: y, lambda y: y.half()])
@pytest.mark.parametrize(("rows", "is_counted"), [(5, True), (6, False)])
def test_a_tail_behind_the_rows_that_the_kernel_has_counted(npu, ops, derive, rows, is_counted):
    y, count = torch.empty(16, 4, device="npu"), torch.empty(1, dtype=torch.int32, device="npu")
    ops.fill_and_count[1, 20](y, count, rows)
    assert bool(warning_of_download(derive(y))) != is_counted


def test_a_kernel_that_stores_an_unwritten_result_is_reported(npu, ops):
    x, y = partly_written() + 1, torch.empty(8, device="npu")
    ops.twice[1, 6](x, y)
    torch.npu.synchronize()
    with pytest.raises(spmd_ascend.AclError, match=r"error\[uninitialized\]"):
        ops.twice[1, 7](x, y)
        torch.npu.synchronize()


def test_to_print_a_tensor_is_only_a_download(npu):
    with pytest.warns(RuntimeWarning, match="downloads elements 6:8"):
        assert repr(partly_written()) == "tensor([1., 2., 3., 4., 5., 6., nan, nan], device='npu:0')"
    assert npu.findings == []
