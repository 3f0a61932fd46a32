"""torch's own operators give on the npu device the very values, strides and errors that they give on the CPU."""

import copy
import itertools
import random

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.utils._pytree import tree_leaves


def assert_same(got, wanted):
    for one, other in zip(tree_leaves(got), tree_leaves(wanted), strict=True):
        if isinstance(other, torch.Tensor):
            assert one.is_npu and one.stride() == other.stride()
            torch.testing.assert_close(one.cpu(), other, rtol=0, atol=0, equal_nan=True)
        else:
            assert one == other


def in_place(change):
    def case(x, y):
        change(x, y)
        return x, y

    return case


def rows(x, *numbers):
    return torch.tensor(numbers, device=x.device)


CASES = {
    "arithmetic": lambda x, y: (x + y, x * 2.5, 1 / x, x % 0.3, x.pow(y), x.t().exp(), x[::2] - y[0], x > y),
    "numbers that torch wraps": lambda x, y: (x.int() & 3, torch.fmod(x, 2), torch.xlogy(2, x), x.long() >> 1),
    "reductions": lambda x, y: (x.sum(), x.mean(0), x.max(1), x.var(1), x.cumsum(0), x.argmin(), x.softmax(1)),
    "products": lambda x, y: (x @ y.t(), torch.addmm(x[:, :6], x, y.t()), torch.einsum("ij,kj->ki", x, y)),
    "orders": lambda x, y: (x.sort(0), x.topk(3), x.flip(0), x.roll(1), x.triu()),
    "lists": lambda x, y: (torch.cat([x, y[:0], y]), torch.stack([x, x]), torch._foreach_mul([x, y], 2)),
    "indices": lambda x, y: (x[[0, -1]], x[:, torch.tensor([1, 1])], x[y > 0], x.index_select(1, rows(x, 7, 0))),
    "shapes from values": lambda x, y: ((x > 0).nonzero(), x.int().unique(), rows(x, 2, 0, 1).repeat_interleave(2)),
    "for the host": lambda x, y: (x[1, 2].item(), x.equal(x), x.equal(y), x.allclose(y, atol=9), x[0].tolist()),
    "nothing": lambda x, y: (x[:0] + 1, x[:0].sum(0), x[:, :0] @ y[:, :0].t(), x[:0].sort()),
    "a number on the CPU": lambda x, y: (x + torch.tensor(2.0), torch.tensor(2.0) * x),
    "complex": lambda x, y: (torch.complex(x.float(), y.float()).conj() * 2j, torch.fft.ifft(x.float())),
    "factories": lambda x, y: [
        make(5, device=x.device) for make in (torch.ones, torch.arange, torch.eye, torch.kaiser_window)
    ],
    "bounds from tensors": lambda x, y: torch.linspace(x[0, 0], y[0, 0], 4, device=x.device),
    "in place": in_place(lambda x, y: (x.add_(x), y[:, ::2].mul_(x[:, 1::2]), torch._foreach_neg_([x, y]))),
    "stores by index": in_place(lambda x, y: (x.index_put_((y > 0,), y[0, 0]), y.index_add_(0, rows(x, 1, 1), x[:2]))),
    "out": in_place(lambda x, y: (torch.mul(x, y, out=x), torch.neg(x[0], out=y[1]))),
    "out that is empty": lambda x, y: (
        torch.add(x.t(), 1, out=x.new_empty(0)),
        torch.max(x, 0, out=(x.new_empty(0), x.new_empty(0, dtype=torch.long))),
        torch.narrow_copy(x, 0, 1, 2, out=x.new_empty(0)),
    ),
    "out of another shape": lambda x, y: [torch.add(x, 1, out=x.new_ones(size)) for size in (2, 48, 100)],
    "attention": lambda x, y: [
        functional.scaled_dot_product_attention(x[None, None], y[None, None], x[None, None], **options)
        for options in ({}, {"is_causal": True}, {"attn_mask": x[:, :6] > 0})
    ],
}


@pytest.mark.filterwarnings("ignore:An output with one or more elements was resized")
@pytest.mark.parametrize("name", CASES)
def test_an_operator_gives_what_it_gives_on_the_cpu(npu, name):
    generator = torch.Generator().manual_seed(0)
    for dtype in (torch.float32, torch.bfloat16):
        x, y = (torch.randn(6, 8, generator=generator).to(dtype) for _ in range(2))
        assert_same(CASES[name](x.npu(), y.npu()), CASES[name](x, y))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: x + x[:, :3],
        lambda x: x[1:].add_(x[:-1]),
        lambda x: x[1:].copy_(x[:-1]),
        lambda x: x[0].copy_(x + 1),
        lambda x: x[:1].expand(4, 4).add_(1),
        lambda x: x.int().add_(x),
        lambda x: x[rows(x, 4)],
        lambda x: x.gather(2, rows(x, 0)),
        lambda x: x[x[:3, 0] > 0],
        lambda x: torch.linalg.cholesky(x),
    ],
)
def test_an_operator_fails_as_it_does_on_the_cpu(npu, mistake):
    with pytest.raises((RuntimeError, IndexError)) as on_cpu:
        mistake(torch.zeros(4, 4))
    with pytest.raises(on_cpu.type) as on_npu:
        mistake(torch.zeros(4, 4, device="npu"))
    assert str(on_npu.value) == str(on_cpu.value)


def trained(model, x):
    """The output, the gradients, and the state after a step."""
    output = tree_leaves(model(x))[0]
    output.square().sum().backward()
    torch.optim.Adam(model.parameters()).step()
    return output, [parameter.grad for parameter in model.parameters()], list(model.state_dict().values())


def test_a_model_learns_the_same(npu):
    torch.manual_seed(0)
    layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.SiLU(), nn.MaxPool2d(2), nn.GroupNorm(2, 4), nn.LayerNorm(3)
    model, x = nn.Sequential(*layers, nn.Linear(3, 2)), torch.randn(3, 2, 8, 8)
    assert_same(trained(copy.deepcopy(model).npu(), x.npu()), trained(model, x))


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_the_cells_that_torch_fuses_on_a_device(npu, kind):
    torch.manual_seed(0)
    model, x = kind(3, 4), torch.randn(2, 2, 3)
    torch.testing.assert_close(trained(copy.deepcopy(model).npu(), x.npu()), trained(model, x), check_device=False)


def test_the_users_modes_do_not_reach_the_cpu_kernel(npu):
    x = torch.full((2, 2), 1.001, requires_grad=True)
    on_npu, wanted = x.npu(), torch.autograd.grad((x @ x).sum(), x)[0]
    with torch.device("npu"), torch.autocast("cpu"):
        assert torch.equal(torch.autograd.grad((on_npu @ on_npu).sum(), on_npu)[0].cpu(), wanted)
    with torch.inference_mode():
        assert_same(on_npu * 2, x * 2)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: torch.randn(32, device="npu"),
        lambda: torch.randperm(32, device="npu"),
        lambda: functional.dropout(torch.ones(64, device="npu")),
        lambda: torch.ones(9, device="npu").multinomial(32, replacement=True),
    ],
)
def test_random_numbers_come_from_the_devices_generator(npu, draw):
    torch.manual_seed(1)
    of_cpu, first, second = torch.get_rng_state(), draw(), draw()
    assert torch.equal(torch.get_rng_state(), of_cpu) and not torch.equal(first, second)
    torch.npu.manual_seed(1)
    assert torch.equal(draw(), first)


def test_a_generator_must_be_the_devices(npu):
    first, second = (torch.rand(8, device="npu", generator=torch.Generator("npu").manual_seed(3)) for _ in range(2))
    assert torch.equal(first, second)
    with pytest.raises(RuntimeError, match="Expected a 'npu' device type for generator but found 'cpu'"):
        torch.rand(8, device="npu", generator=torch.Generator())


@pytest.mark.parametrize(
    "mixed",
    [
        lambda x: x + torch.ones(4),
        lambda x: x + x.to("npu:1"),
        lambda x: torch.cat([x, torch.ones(4)]),
        lambda x: torch.tensor(1.0).add_(x[0]),
        lambda x: torch.ones(4)[x.long()],
        lambda x: x.equal(x.cpu()),
    ],
)
def test_tensors_of_two_devices_are_refused(npu, mixed):
    with pytest.raises(RuntimeError, match=r"to be on the same device|indices should be either on cpu"):
        mixed(torch.ones(4, device="npu"))


def test_an_operator_of_the_users_needs_a_kernel_for_the_device(npu):
    with torch.library._scoped_library("only_cpu", "DEF") as library:
        library.define("twice(Tensor x) -> Tensor")
        library.impl("twice", lambda x: 2 * x, "CPU")
        with pytest.raises(NotImplementedError, match="'only_cpu::twice' with arguments from the 'npu' backend"):
            torch.ops.only_cpu.twice(torch.ones(2, device="npu"))


def test_other_layouts_are_refused_by_name(npu):
    with pytest.raises(NotImplementedError, match=r"Tensor\.to_sparse makes a sparse"):
        torch.ones(2, device="npu").to_sparse()


VIEWS = [lambda x: x[:4], lambda x: x[2:6].t(), lambda x: x[::2], lambda x: x[4:].conj(), lambda x: x[:4]._neg_view()]
DTYPES = [torch.float32, torch.float32, torch.bfloat16, torch.int64, torch.complex64]


def placed(tensor, place):
    return tensor.pin_memory() if place == "pinned" else tensor.to(place, copy=True)


@pytest.mark.filterwarnings("ignore:Casting complex values to real")
@pytest.mark.parametrize("non_blocking", [False, True])
def test_copies_of_any_layouts_and_dtypes(npu, non_blocking):
    choose, values = random.Random(non_blocking).choice, torch.arange(32).view(8, 4) * (1 + 2j)
    pairs = [pair for pair in itertools.product(["cpu", "pinned", "npu"], repeat=2) if "npu" in pair]
    for places in [*pairs, ("npu:1", "npu"), ("npu", "npu:1"), ("pinned", "npu:1")] * 20:
        into, out_of = choose(VIEWS), choose([*VIEWS, lambda x: x[3], lambda x: x[1, 1]])
        wanted, source = torch.ones(8, 4, dtype=choose(DTYPES)), values.to(choose(DTYPES))
        target = placed(wanted, places[0])
        into(target).copy_(out_of(placed(source, places[1])), non_blocking)
        into(wanted).copy_(out_of(source))
        torch.npu.synchronize(0)
        torch.npu.synchronize(1)
        assert torch.equal(target.cpu(), wanted)
