"""An operator of a library, with our headers in place of those that come with CANN."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

from spmd_ascend import AclError, Runtime, device_profiles, load_operator
from spmd_ascend.operators import element_types, layout
from spmd_ascend.operators.calls import Call, Refused, Tensor
from spmd_ascend.operators.host_side.process import HostSide

PROJECTS = Path(__file__).parent / "projects"
LIBRARY, OPBASE = PROJECTS / "library", PROJECTS / "opbase"
X = np.random.default_rng(0).uniform(-4, 4, (70, 13)).astype(np.float16)


def load_shift(**options):
    return load_operator(
        LIBRARY / "math/shift", include_dirs=[OPBASE / "include", OPBASE / "include/op_common"], **options
    )


@pytest.fixture(scope="module")
def shift():
    return load_shift()


@pytest.fixture(scope="module")
def checked():
    with Runtime(backend="local", workers=1, check=True) as runtime:
        yield runtime


def line_of(name, mark):
    file = LIBRARY / name
    (number,) = [at for at, line in enumerate(file.read_text().splitlines(), 1) if line.endswith(f"// {mark}")]
    return str(file), number


def lines_in(finding):
    return [(location.file, location.line) for location in finding.locations]


def test_it_runs_with_the_librarys_sources_a_neighbours_kernel_and_atvoss(checked, shift):
    by = np.array([0.3], np.float16)
    np.testing.assert_array_equal(shift(X, by), (X.astype(np.float32) + by).astype(np.float16))


def test_a_refusal_has_the_operators_own_words_and_line(checked, shift):
    with pytest.raises(AclError, match=r"invalid shape of x \(\[2, 65\]\): 100% too wide") as raised:
        shift(np.zeros((2, 65), np.float16), np.ones(1, np.float16))
    assert line_of("math/shift/op_host/arch35/shift_tiling.cpp", "WIDE") in lines_in(raised.value.findings[0])
    with pytest.raises(AclError, match=r"the shapes \[\[70, 13\], \[2\]\] do not broadcast"):
        shift(X, np.ones(2, np.float16))


def test_a_bug_in_a_neighbours_header_is_reported_at_its_real_path(shift):
    with pytest.raises(AclError) as raised, Runtime(backend="local", workers=1, check=True):
        shift(X[:1], np.array([99], np.float16))
    (overrun,) = [finding for finding in raised.value.findings if finding.kind == "out-of-bounds"]
    assert line_of("math/rows/op_kernel/arch35/rows.h", "OVERRUN") in lines_in(overrun)


@pytest.mark.full
def test_the_users_macro_wins_over_that_of_the_librarys_build(checked):
    x, by = X.astype(np.float32), np.array([0.3], ml_dtypes.bfloat16)
    np.testing.assert_array_equal(load_shift(defines={"SHIFT_SIGN": -1})(x, by), x - by.astype(np.float32))


HELPERS = """
#include "infershape_broadcast_util.h"
#include "infershape_elewise_util.h"
#include "infershape_reduce_util.h"
#include "util/const_util.h"
#include "util/fp16.h"
#include "util/math_util.h"
using namespace Ops::Base;

static_assert(DLOG_DEBUG == spmd::host::DEBUG_LEVEL && DLOG_ERROR == spmd::host::ERROR_LEVEL);
static_assert(CeilDiv(7, 2) == 4 && CeilDiv(8, 2) == 4 && CeilDiv(0, 2) == 0 && CeilDiv(-7, 2) == -3);
static_assert(CeilDiv(UINT32_MAX, 2u) == 1u << 31 && CeilDiv(7, 0) == 7 && FloorDiv(7, 2) == 3 && FloorDiv(7, 0) == 7);
static_assert(CeilAlign(33, 32) == 64 && CeilAlign(32, 32) == 32 && FloorAlign(63, 32) == 32 && CeilAlign(7, 0) == 0);

#define OPERATOR(Name, infer)                                                                           \\
    struct Name : ops::OpDef {                                                                          \\
        explicit Name(const char* name) : OpDef(name)                                                   \\
        {                                                                                               \\
            Input("x").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});                                \\
            Input("other").DataType({ge::DT_INT32}).Format({ge::FORMAT_ND}).ValueDepend(ops::OPTIONAL); \\
            Output("y").DataType({ge::DT_FLOAT}).Format({ge::FORMAT_ND});                               \\
            Attr("keep_dims").Bool();                                                                   \\
        }                                                                                               \\
    };                                                                                                  \\
    OP_ADD(Name);                                                                                       \\
    IMPL_OP_INFERSHAPE(Name).InferShape(infer)

ge::graphStatus values_as_shape(gert::InferShapeContext* context)
{
    return GetConstIntToShape(context, 1, *context->GetOutputShape(0)) ? ge::GRAPH_SUCCESS : ge::GRAPH_FAILED;
}

// The shape is the bits of both narrow forms of the float whose bits the input has.
ge::graphStatus narrowed(gert::InferShapeContext* context)
{
    int32_t bits;
    if (!GetConstInt(context, 1, bits)) return ge::GRAPH_FAILED;
    const float number = __builtin_bit_cast(float, bits);
    *context->GetOutputShape(0) = {fp16_t(number).val, bfloat16(number).value};
    return ge::GRAPH_SUCCESS;
}

OPERATOR(Elementwise, InferShape4Elewise);
OPERATOR(Broadcast, InferShape4Broadcast);
OPERATOR(Reduce, InferShape4Reduce);
OPERATOR(Reshape, values_as_shape);
OPERATOR(Narrow, narrowed);
"""


@pytest.fixture(scope="module")
def infer(tmp_path_factory):
    """Gives the output's shape, or None for a refusal."""
    folder, device = tmp_path_factory.mktemp("helpers"), device_profiles.load("ascend950")
    (folder / "host.cpp").write_text(HELPERS)
    (folder / "kernel.cpp").write_text("__global__ void unused() {}")
    host_side = HostSide(layout.find(folder, device), device)

    def output_shape(name, shape, other, keep_dims=False):
        x, other = Tensor(shape, element_types.BY_NAME["float32"]), np.asarray(other, np.int32)
        second = Tensor(other.shape, element_types.BY_NAME["int32"], values=other.tobytes())
        try:
            return host_side.infer_shapes(name, Call(((x,), (second,)), ((x,),), (keep_dims,)))[0][0]
        except Refused:
            return None

    yield output_shape
    host_side.close()


def by_numpy(function, *arguments, **named):
    try:
        return function(*arguments, **named).shape
    except ValueError:
        return None


def test_shapes_are_inferred_as_numpy_does(infer):
    random = np.random.default_rng(1)
    for _ in range(200):
        x, other = (np.zeros(random.choice([0, 1, 1, 3], random.integers(1, 5))) for _ in range(2))
        assert infer("Elementwise", x.shape, other) == x.shape
        assert infer("Broadcast", x.shape, other) == by_numpy(np.add, x, other)
        axes = tuple(random.permutation(3)[: random.integers(1, 3)] - random.choice([0, x.ndim]))
        keeps = bool(random.integers(2))
        if len({axis % x.ndim for axis in axes}) == len(axes):
            assert infer("Reduce", x.shape, axes, keeps) == by_numpy(np.sum, x, axes, keepdims=keeps)
    assert infer("Broadcast", (), 0) == infer("Reduce", (), [0]) == ()


def test_an_inputs_values_are_read_as_a_shape_if_a_shape_can_hold_them(infer):
    assert infer("Reshape", (), [4, 0, 2]) == (4, 0, 2)
    assert infer("Reshape", (), []) == ()
    assert infer("Reshape", (), [1] * 26) is None
    assert infer("Narrow", (), []) is None


def test_narrow_floats_round_as_numpy_does(infer):
    ties = [1 + 2**-8, 1 + 3 * 2**-8, 1 + 2**-11, 1 + 3 * 2**-11]
    numbers = np.float32(
        [*ties, 0, -0.0, 1e-7, 65520, 3.4e38, np.inf, np.nan, *np.random.default_rng(2).normal(size=50)]
    )
    with np.errstate(over="ignore"):
        expected = [numbers.astype(narrow).view(np.uint16) for narrow in (np.float16, ml_dtypes.bfloat16)]
    assert [infer("Narrow", (), bits) for bits in numbers.view(np.int32)] == list(zip(*expected, strict=True))
