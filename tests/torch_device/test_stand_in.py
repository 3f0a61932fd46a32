"""The names of torch_npu beyond torch.npu, and those that it refuses."""

import importlib
import re
import types
from unittest import mock

import numpy as np
import pytest
import torch
from programs import ROOT


def test_the_manual_lists_the_names_of_torch_npu(torch_npu):
    table = (ROOT / "docs/torch-api.md").read_text().partition("| subject |")[2].partition("\n\n")[0]
    public = {name for name, value in vars(torch.npu).items() if not isinstance(value, types.ModuleType)}
    assert set(re.findall(r"`(\w+)`", table)) == {name for name in public if name[0] != "_"} - {"annotations"} | {"amp"}


def test_each_module_is_imported_once(torch_npu):
    assert importlib.import_module("torch_npu.npu") is torch_npu.npu is torch.npu
    assert importlib.import_module("torch_npu.npu.amp") is importlib.import_module("torch.npu.amp") is torch.npu.amp


def test_a_vendors_operator_fails_only_if_it_is_called(torch_npu):
    operators = {
        "torch_npu.npu_rms_norm": torch_npu.npu_rms_norm,
        "torch_npu._npu_paged_attention": torch_npu._npu_paged_attention,
        "torch.ops.npu.npu_swiglu": torch.ops.npu.npu_swiglu.default,
    }
    for name, operator in operators.items():
        with pytest.raises(NotImplementedError, match=f"^{name} is not emulated"):
            operator(torch.ones(1))
    with mock.patch("torch_npu.npu_rms_norm", return_value=3):
        assert torch_npu.npu_rms_norm() == 3


def test_another_name_is_refused(torch_npu):
    for owner, name in (torch_npu, "torch_npu.erase"), (torch.npu, "torch.npu.MemPool"), (torch.ops.npu, "npu.absent"):
        with pytest.raises(AttributeError, match=f"{name}.* not emulated"):
            getattr(owner, name.rpartition(".")[2])


@pytest.mark.parametrize("name", ["twice", "npu_twice"])
def test_users_register_operators_beside_the_vendors(npu, name):
    getattr(torch.ops.npu, name, None)
    with torch.library._scoped_library("npu", "FRAGMENT") as library:
        library.define(f"{name}(Tensor x) -> Tensor")
        library.impl(name, lambda x: 2 * x, "PrivateUse1")
        assert getattr(torch.ops.npu, name)(torch.ones(1).npu()).item() == 2


def test_plain_formats_are_kept_and_private_ones_refused(npu, torch_npu):
    x = torch.arange(4.0).view(1, 1, 2, 2).npu()
    plain = torch_npu.npu_format_cast(x, 2)
    assert [torch_npu.get_npu_format(one) for one in (x, plain, plain.detach())] == [0, 2, 2]
    assert plain.tolist() == x.tolist() and torch_npu.npu_format_cast(plain, torch_npu.Format.ND) is plain
    with pytest.raises(NotImplementedError, match="the format FRACTAL_NZ is not emulated"):
        torch_npu.npu_format_cast(x, 29)


def test_a_profiler_can_be_used_and_hides_no_error(torch_npu, tmp_path):
    profiler = importlib.import_module("torch_npu.profiler")
    handler = profiler.tensorboard_trace_handler(tmp_path)
    with pytest.raises(KeyError), profiler.profile([profiler.ProfilerActivity.NPU], on_trace_ready=handler) as profile:
        profile.step()
        raise KeyError


@pytest.fixture
def case(torch_npu):
    return importlib.import_module("torch_npu.testing.testcase").TestCase()


def ones_but(value, count=1):
    """That many of 20,000 ones are replaced."""
    return np.concatenate([np.ones(20000 - count, np.float32), np.full(count, value, np.float32)])


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (torch.tensor([1e6, 0]), torch.tensor([1e6 + 50, 5e-5])),
        (torch.tensor([1.0]).half(), torch.tensor([1.001]).half()),
        (torch.tensor([np.nan, np.inf]).bfloat16(), torch.tensor([np.nan, np.inf]).bfloat16()),
        ([np.arange(3), 1.5], (torch.arange(3), 1.5)),
        (ones_but(1), ones_but(1.0005, count=2)),
    ],
)
def test_assert_rtol_equal_accepts_roundings(case, x, y):
    case.assertRtolEqual(x, y)


@pytest.mark.parametrize(
    ("x", "y", "reason"),
    [
        (ones_but(1), ones_but(0), r"1 of 20000 elements differ by more than 0.0001: the first is at \[19999\]"),
        (ones_but(1), ones_but(1.0005, count=3), "3 of 20000"),
        (ones_but(1), ones_but(np.nan), "with 1.0 and nan"),
        (ones_but(np.inf), ones_but(-np.inf), "with inf and -inf"),
        (ones_but(np.inf), ones_but(3e38), "with inf and 3"),
        (torch.tensor(2**60), torch.tensor(2**60 + 1), "1 of 1 elements differ"),
        (torch.ones(2), torch.ones(1), "the shapes differ"),
        (torch.ones(2), torch.ones(2).half(), "the dtypes differ: float32 and float16"),
        ([1.0], [1.0, 1.0], "1 != 2"),
    ],
)
def test_assert_rtol_equal_fails_for_a_wrong_value(case, x, y, reason):
    with pytest.raises(AssertionError, match=reason):
        case.assertRtolEqual(x, y)


def test_assert_equal_takes_tensors(npu, case):
    make = importlib.import_module("torch_npu.testing.common_utils").create_common_tensor
    on_cpu, on_npu = make([np.float32, 2, (2, 3)], -1, 1)
    case.assertEqual([on_cpu, on_cpu.shape], [on_npu, (2, 3)])
    case.assertEqual(on_cpu + 0.01, on_npu, 0.02)
    for wrong in (on_cpu + 0.01, on_cpu[0], 5):
        with pytest.raises(AssertionError, match="differ"):
            case.assertEqual(wrong, on_npu)
