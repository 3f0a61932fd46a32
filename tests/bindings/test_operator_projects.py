"""What the kernel of an operator project takes from its framework, given from Python."""

import numpy as np
import pytest
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

TILED = """
struct Registered { int32_t first; int64_t second; };
__global__ __vector__ void generated(__gm__ double* out, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    out[0] = data.flag + data.inner.sizes[1][2] + data.scale;
    if (TILING_KEY_IS(1ull << 63)) out[1] = 1; else if (TILING_KEY_IS(0)) out[1] = 2;
}
__global__ __vector__ void registered(__gm__ double* out, GM_ADDR tiling) {
    REGISTER_TILING_DEFAULT(Registered);
    GET_TILING_DATA(data, tiling);
    GET_TILING_DATA_MEMBER(Registered, second, second, tiling);
    out[0] = data.first;
    ((__gm__ double*)GetUserWorkspace((GM_ADDR)out))[1] = second;
}"""


@pytest.mark.parametrize("align", [False, True])
def test_tiling_from_python(rt, align):
    tiling = np.dtype([("flag", "u1"), ("inner", [("sizes", "i8", (2, 3))]), ("scale", "f2")], align=align)
    ops, out, record = kernels(TILED, tiling=tiling), np.zeros(2), np.zeros(1, tiling)
    record["flag"], record["inner"]["sizes"][0, 1, 2], record["scale"] = 1, 20, 0.5
    ops.generated[1](out, record[0], tiling_key=1 << 63)
    assert out.tolist() == [21.5, 1]
    ops.generated[1](out, record)
    assert out[1] == 2
    ops.registered[1](out, np.array((3, 4), np.dtype("i4,i8", align=True)))
    assert out.tolist() == [3, 4]
    with pytest.raises(TypeError, match="must be the dtype of a record"):
        kernels(TILED, tiling="f4")


KEYED = """
__aicore__ inline void more(__gm__ int* out) { if (TILING_KEY_LIST(2, 5)) *out = 2; }
__global__ __vector__ void keyed(__gm__ int* out) { if (TILING_KEY_IS(1)) *out = 1; more(out); }
__global__ __vector__ void ranged(__gm__ int* out) { *out = TILING_KEY_IS(1) ? 1 : TILING_KEY_VAR > 3 ? 2 : 3; }
template <int mode> __global__ __vector__ void instance(__gm__ int* out) { *out = TILING_KEY_IS(1) ? 1 : mode; }
template __global__ __vector__ void instance<2>(__gm__ int*);
__global__ __vector__ void plain(__gm__ int* out) { *out = 2; }"""


@pytest.mark.filterwarnings("error")
def test_a_key_that_the_kernel_never_tests(rt):
    ops = kernels(KEYED)
    for kernel in (ops.keyed, ops.ranged, ops["instance<2>"], ops.plain):
        out = np.zeros(1, np.int32)
        kernel[1](out, tiling_key=5)
        assert out[0] == 2
    with pytest.warns(RuntimeWarning, match=r"tiling key 0, which none .*\n.* keys 1-2, 5"):
        ops.keyed[1](out)
    with (
        spmd_ascend.Runtime(backend="local", workers=1, check=True),
        pytest.raises(spmd_ascend.AclError, match="key 7"),
    ):
        ops.keyed[1](out, tiling_key=7)


NAMED = """
__aicore__ inline float area(const BoxTiling& box) { return box.width * *(const float*)&box.height; }
__aicore__ inline float total(const PoolTiling* all) { return all->count * (area(all->first) + area(all->more[1])); }
__global__ __vector__ void k(__gm__ float* out, GM_ADDR tiling) {
    GET_TILING_DATA(data, tiling);
    GET_TILING_DATA_WITH_STRUCT(OtherTiling, other, tiling);
    out[0] = total(&data), out[1] = other.first;
}"""


def test_the_kernel_may_name_its_tiling_structs(rt):
    box = np.dtype([("width", "u4"), ("height", "f4")])
    pool = np.dtype([("count", "u4"), ("first", box), ("more", box, 2)])
    ops = kernels(NAMED, tiling={"PoolTiling": pool, "OtherTiling": [("first", "u4")], "BoxTiling": box})
    out = np.zeros(2, np.float32)
    ops.k[1](out, np.array((3, (2, 0.5), [(0, 0), (5, 4)]), pool))
    assert out.tolist() == [63, 3]
    with pytest.raises(ValueError, match="'a b' must be the name of a struct"):
        kernels(NAMED, tiling={"a b": box})


BY_TYPE = """
__global__ __vector__ void k(__gm__ int* out) {
#if ORIG_DTYPE_X == DT_FLOAT16
    *out = 1;
#elif ORIG_DTYPE_X == DT_BF16 && FORMAT_X == FORMAT_ND && !SOME_OPTION
    *out = 2;
#else
    *out = 3;
#endif
}"""


@pytest.mark.parametrize(
    ("dtype", "layout", "branch"),
    [("DT_FLOAT16", "FORMAT_ND", 1), ("DT_BF16", "FORMAT_ND", 2), ("DT_BF16", "FORMAT_NCHW", 3), (27, 2, 2)],
)
def test_the_preprocessor_tells_types_and_formats_apart(rt, dtype, layout, branch):
    out = np.zeros(1, np.int32)
    kernels(BY_TYPE, defines={"ORIG_DTYPE_X": dtype, "FORMAT_X": layout}).k[1](out)
    assert out[0] == branch


def test_a_type_that_was_not_given_gets_one_warning():
    with pytest.warns(RuntimeWarning) as caught:
        kernels(BY_TYPE)
    assert [str(warning.message).splitlines()[0] for warning in caught] == [
        "warning[compile]: 'ORIG_DTYPE_X' is not defined, evaluates to 0"
    ]


def test_a_tiling_key_that_the_preprocessor_tests(rt):
    source = """__global__ __vector__ void k(__gm__ int* out) {
    #if TILING_KEY_VAR == 7
        *out = TILING_KEY_IS(7);
    #endif
    }"""
    with pytest.raises(spmd_ascend.CompileError, match="given as a define of TILING_KEY_VAR"):
        kernels(source)
    out = np.zeros(1, np.int32)
    kernels(source, defines={"TILING_KEY_VAR": 7}).k[1](out)
    assert out[0] == 1


TEMPLATE = """#include "kernel_operator.h"
#include "ascendc/host_api/tiling/template_argument.h"
ASCENDC_TPL_ARGS_DECL(Fill, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT16, C_DT_INT32), ASCENDC_TPL_BOOL_DECL(twice, 0, 1));
ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT16), ASCENDC_TPL_BOOL_SEL(twice, 0, 1), ), );
namespace ops {
template <typename T, uint32_t value, bool twice>
__global__ __aicore__ void fill(GM_ADDR out) {
    static_assert(value != 13, "not that one");
    *(__gm__ T*)out = value << twice;
}
template __global__ __aicore__ void fill<int, 1, false>(GM_ADDR);
}  // the file ends with no new line \\"""


def test_an_instance_of_a_template_is_built_when_it_is_named(tmp_path, each_rt):
    (tmp_path / "other.cpp").write_text("__global__ __aicore__ void other() {}")
    (tmp_path / "fill.cpp").write_text(TEMPLATE)
    ops = spmd_ascend.compile(tmp_path / "other.cpp", tmp_path / "fill.cpp")
    for arguments, dtype, value in [("half, 3, 1", "f2", 6), ("int32_t,4,false", "i4", 4), ("int, 1, false", "i4", 1)]:
        out = np.zeros(1, dtype)
        ops[f"ops::fill<{arguments}>"][1](out)
        assert out[0] == value
    with pytest.raises(spmd_ascend.CompileError, match="not that one"):
        ops["ops::fill<int, 13, false>"]
    with pytest.raises(KeyError, match=r"there are: other, ops::fill<int, 1U, false>"):
        ops["ops::fill<int32_t, 1, false>"]
    with pytest.raises(KeyError, match="no kernel is named"):
        ops["ops::fill<int, 2, false>; int x = 1 > 2 <3>"]


SELECTED = """#include "kernel_operator.h"
#include "ascendc/host_api/tiling/template_argument.h"
#define MODE_B 20
#define FOR_TYPE(type, ...) ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(X, type), __VA_ARGS__)
ASCENDC_TPL_SEL(
    FOR_TYPE(C_DT_FLOAT16, ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_LIST, 1, MODE_B), ),
    FOR_TYPE(C_DT_FLOAT16, ASCENDC_TPL_TILING_STRUCT_SEL(op::Padded<1>),
             ASCENDC_TPL_KERNEL_TYPE_SEL(ASCENDC_TPL_AIV_ONLY),
             ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_MIX, 2, 2, 4, 8, 9, 30)),
#if 1
    FOR_TYPE(ASCENDC_TPL_INPUT(0), ASCENDC_TPL_UINT_SEL(MODE, ASCENDC_TPL_UI_RANGE, 1, 0, 25),
             ASCENDC_TPL_TILING_STRUCT_SEL(op::Padded<2>)),
#endif
);
#undef FOR_TYPE
namespace op { template <int N> struct Padded { int before[N], value; }; struct Plain { int value; }; }
REGISTER_TILING_DEFAULT(op::Plain);
template <typename T, uint32_t mode = (1 > 0)>
__global__ __aicore__ void read(GM_ADDR out, GM_ADDR tiling) { GET_TILING_DATA(data, tiling); *out = data.value; }
template <>
__global__ __aicore__ void read<int, 3>(GM_ADDR out, GM_ADDR tiling) {GET_TILING_DATA(own, tiling); *out = own.value; }
__global__ __aicore__ void other(GM_ADDR out, GM_ADDR tiling) { GET_TILING_DATA(data, tiling); *out = data.value; }
"""


def test_each_instance_reads_its_own_tiling_struct(rt):
    fields = {"half, 1": 0, "half, 20": 0, "half, 4": 1, "half, 8": 1, "half, 30": 1, "half, 5": 2, "float, 1": 2}
    fields["float, 26"] = 0
    uses = "".join(f"template __global__ __aicore__ void read<{arguments}>(GM_ADDR, GM_ADDR);" for arguments in fields)
    ops = spmd_ascend.compile(source=SELECTED + uses)
    found = []
    for name in [*(f"read<{arguments}>" for arguments in [*fields, "int, 3"]), "other"]:
        out = np.full(1, 9, np.uint8)
        ops[name][1](out, np.arange(3, dtype=np.int32))
        found.append(out[0])
    assert found == [*fields.values(), 2, 0]
    with pytest.raises(spmd_ascend.CompileError, match="only in the body of a __global__ function"):
        spmd_ascend.compile(source=SELECTED + "__aicore__ void f(GM_ADDR tiling) { GET_TILING_DATA(data, tiling); }")


OLDER_SPELLINGS = """#define __aicore__ [aicore]
#include "kernel_operator.h"
#include "lib/matmul_intf.h"
using namespace matmul;
#define EITHER __forceinline__[host, aicore]
EITHER int twice(std::int32_t x) { return 2 * x; }
inline [aicore] int pick(__gm__ int* from, int aicore) { return [aicore](int x) { return x + aicore; }(from[aicore]); }
__global__ __aicore__ void k(__gm__ int* out) {
#if defined(__DAV_C220_VEC__) && defined(__DAV_VEC__)
    out[0] = twice(__CCE_AICORE__) + pick(out, 1);
#elif defined(__DAV_C310__) && !defined(__DAV_CUBE__)
    out[0] = __CCE_AICORE__;
#endif
}
int on_the_host = twice(1);"""


@pytest.mark.parametrize(("device", "value"), [("ascend910b", 446), ("ascend950", 310)])
def test_the_older_spellings_of_chips_and_qualifiers(device, value):
    out = np.int32([0, 5])
    with spmd_ascend.Runtime(backend="local", workers=1, device=device):
        spmd_ascend.compile(source=OLDER_SPELLINGS, device=device).k[1](out)
    assert out[0] == value
