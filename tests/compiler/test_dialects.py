"""Code that the vendor's compiler takes and stock clang does not. Each program prints the numbers that it must."""

import subprocess
import warnings

import numpy as np
import pytest
from programs import COMMAND, HEADERS, cited, kernels, marked, run, run_files

import spmd_ascend
from spmd_ascend.compiler.frontend import function_heads

SHOW = """
void Show(int* on_device, int count) {
    int values[32];
    aclrtSynchronizeDevice();
    aclrtMemcpy(values, sizeof values, on_device, count * sizeof(int), ACL_MEMCPY_DEVICE_TO_HOST);
    for (int i = 0; i < count; ++i) printf("%d ", values[i]);
    aclrtFree(on_device);
}
"""

NAMESAKES = (
    SHOW
    + """
#include <string>
#define DEVICE __aicore__ inline
int Plain(int x);
DEVICE int Plain(int x) { return x + 1; }
int Plain(int x) { return x + 2; }

namespace inner {
template <typename T> T Generic(T x) { return x + 3; }
template <typename T> __aicore__ inline T Generic(T x) { return x + 4; }
}

struct Both {
    int value;
    Both(int x) : value{x + 5} {}
    __aicore__ Both(int x) : value{x + 6} {}
    int operator()() const { return value; }
    __aicore__ int operator()() const;
};
__aicore__ inline int Both::operator()() const { return -value; }

std::string Typed(int) { return "seven"; }
__aicore__ inline int Typed(int) { return 8; }

// Each side's arguments fit the other side's function better.
int Closer(long) { return 9; }
__aicore__ inline int Closer(int) { return 10; }

constexpr int Constant(int) { return 11; }
__aicore__ inline int Constant(int) { return 12; }

__aicore__ inline int abs(int) { return 13; }

// This is one function, whose definition does not repeat its qualifier.
struct Lazy { __aicore__ inline int Zero(); };
inline int Lazy::Zero() { return 0; }

template <int step>
__global__ __vector__ void k(__gm__ int* out) {
    const int zero = [] { return Lazy().Zero(); }();
    const int values[] = {Plain(zero), inner::Generic(0), Both(0)(), Typed(0), Closer(0l), Constant(0), abs(-1), step};
    for (int value : values) *out++ = value;
}

int main() {
    aclrtSetDevice(0);
    int* out = Device<int>(8);
    k<14><<<1, nullptr>>>(out);
    Show(out, 8);
    printf("| %d %d %d %s %d %d %d", Plain(0), inner::Generic(0), Both(0)(), Typed(0).c_str(), Closer(0), Constant(0),
           abs(-1));
}"""
)
NAMESAKES_PRINT = "1 4 -6 8 10 12 13 14 | 2 3 5 seven 9 11 1"


def test_each_side_calls_its_own_namesake(tmp_path):
    done = run(tmp_path, NAMESAKES)
    assert (done.status, done.stdout, done.report["findings"]) == (0, NAMESAKES_PRINT, []), done.stderr


@pytest.mark.full
def test_namesakes_in_a_built_program(tmp_path):
    (tmp_path / "op.asc").write_text(HEADERS + NAMESAKES)
    subprocess.run([*COMMAND, "cc", "op.asc", "-o", "op"], cwd=tmp_path, check=True)
    done = run_files(tmp_path, "op", command="check")
    assert (done.status, done.stdout) == (0, NAMESAKES_PRINT), done.stderr


BY_ADDRESS = """
struct Point {
    int x;
    __callee__ Point(int x) : x(x) {}
    __callee__ Point(const __gm__ Point& other) : x(other.x + 10) {}
    __callee__ Point(const __ubuf__ Point& other) : x(other.x + 20) {}
    Point(const Point& other) : x(-1) {}
    __callee__ void operator=(const __gm__ Point& other) { x = other.x + 30; }
    __callee__ void operator=(const __ubuf__ Point& other);
};
__callee__ inline void Point::operator=(const __ubuf__ Point& other) { x = other.x + 40; }

template <int scale, typename T>
__callee__ inline T Read(const __gm__ T* from, int at = 0) { return scale * from[at]; }
__callee__ inline int Between(__gm__ int* from) { return Read<2>(from); }
template <int scale, typename U>
__callee__ inline U Read(const __ubuf__ U* values, int at = 0) { return -scale * values[at]; }  // HERE

__callee__ inline int Way([[maybe_unused]] GM_ADDR from, __ubuf__ uint8_t* to [[maybe_unused]]) { return 1; }
__callee__ inline int Way(__ubuf__ uint8_t*, __gm__ uint8_t*) { return 2; }
__callee__ inline int Way(uint8_t*, uint8_t*) { return 3; }

__callee__ inline void All(__gm__ int* out, __ubuf__ int* ub, int at) {
    Point of_gm = *(__gm__ Point*)out, of_ub = *(__ubuf__ Point*)ub, first(0), second(0);
    first = *(__gm__ Point*)out;
    second = *(__ubuf__ Point*)ub;
    uint8_t local;
    const int values[] = {of_gm.x, of_ub.x, first.x, second.x, Between(out), Read<3>(ub, at),
                          Way((GM_ADDR)out, (__ubuf__ uint8_t*)ub), Way((__ubuf__ uint8_t*)ub, (GM_ADDR)out),
                          Way(&local, &local)};
    for (int i = 0; i < 9; ++i) out[i] = values[i];
}

__simt_vf__ inline void threads(__gm__ int* out, __ubuf__ int* ub, int at) { All(out, ub, at); }

__global__ __vector__ void k(__gm__ int* out, bool by_threads, int at) {
    __ubuf__ int ub[8];
    ub[0] = 2;
    PipeBarrier<PIPE_ALL>();
    if (by_threads) {
        asc_vf_call<threads>(dim3(1), out, ub, at);
    } else {
        All(out, ub, at);
    }
}"""


@pytest.mark.parametrize("by_threads", [False, True])
def test_overloads_by_address_space(rt, by_threads):
    out = np.ones(9, np.int32)
    kernels(BY_ADDRESS).k[1](out, by_threads, 0)
    assert out.tolist() == [11, 22, 31, 42, 2, -6, 1, 2, 3]


@pytest.mark.full
def test_a_bug_in_an_overload_is_named_at_its_line():
    with spmd_ascend.Runtime(backend="local", workers=1, check=True):
        ops = kernels(BY_ADDRESS)
        ops.k[1](np.ones(9, np.int32), True, 0)
        with pytest.raises(spmd_ascend.AclError) as caught:
            ops.k[1](np.ones(9, np.int32), True, 8)
    assert caught.value.findings[0].kind == "out-of-bounds" and marked(BY_ADDRESS) <= cited(caught.value.findings[:1])


STILL_REFUSED = {
    "redefinition of 'f'": """
        __aicore__ void f(__gm__ int*) {}
        __aicore__ void f(__gm__ int*) {}  // HERE
    """,
    "this form of overloading is not emulated": """
        __aicore__ void f() {}
        __simt_callee__ void f() {}  // HERE
    """,
    "no matching function for call to 'k'": """
        __global__ void k(int*) {}
        void f(const void* p) { k<<<1, 1>>>(p); }  // HERE
    """,
    "no matching constructor": """
        struct Own { int a, b; };
        Own own(1, 2);  // HERE
    """,
    "PIPE_FIX, of the Cube API, is not emulated": """
        __global__ void k() { PipeBarrier<PIPE_FIX>(); }  // HERE
    """,
    "TPosition::CO1, of the Cube API, is not emulated": """
        __global__ void k() { TBuf<TPosition::CO1> sums; }  // HERE
    """,
    "HardEvent::M_MTE1, of the Cube API, is not emulated": """
        __global__ void k() { SetFlag<HardEvent::M_MTE1>(0); }  // HERE
    """,
    "Mmad, of the Cube API": """
        __global__ void k() {
            SomeNewParams params;
            Mmad(Ub<float>(0), Ub<half>(0), Ub<half>(0), params);  // HERE
        }
    """,
    "calls the __aicore__ function PipeBarrier": """
        __aicore__ inline void older() { PipeBarrier<PIPE_V>(); }  // HERE
        __simt_vf__ void threads() { older(); }
    """,
}


@pytest.mark.parametrize("message", STILL_REFUSED)
def test_still_refused(message):
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(STILL_REFUSED[message])
    assert message in str(caught.value.findings[0])
    assert marked(STILL_REFUSED[message]) <= cited(caught.value.findings[:1])


@pytest.mark.full
def test_a_kernel_with_c_linkage_may_have_the_name_of_a_library_function():
    ops = kernels("""
extern "C" __global__ __aicore__ void pow(__gm__ float* out) {
    out[0] = __builtin_pow(out[0], out[1]);
}""")
    values = np.array([3, 4], np.float32)
    with spmd_ascend.Runtime(backend="local", workers=1):
        ops.pow[1](values)
    assert values[0] == 81


CONVERTING = (
    SHOW
    + """
template <int value>
__global__ __vector__ void put(GM_ADDR out, int at, __gm__ int* unused) { ((__gm__ int*)out)[at] = value; }
#define LAUNCH(kernel, to, at) kernel<<<1, nullptr>>>(to, at, NULL)

int main() {
    aclrtSetDevice(0);
    int* out = Device<int>(3);
    put<1><<<1, nullptr>>>((void*)out, 0, nullptr);  // HERE
    LAUNCH(put<2>, out, 1);  // HERE
    put<3><<<1, nullptr>>>((uint8_t*)out, 2, out);
    Show(out, 3);
}"""
)


@pytest.mark.full
@pytest.mark.parametrize("is_of_library", [False, True])
def test_a_launch_converts_pointers(tmp_path, is_of_library):
    done = run(tmp_path, CONVERTING, *(["-DSPMD_LAUNCH_GIVES_CODE"] if is_of_library else []))
    assert (done.status, done.stdout) == (0, "1 2 3 "), done.stderr
    warned = {at["line"] for warning in done.report["warnings"] for at in warning["locations"]}
    assert warned == (set() if is_of_library else marked(CONVERTING))


CPU_MODE = """
#include <cstdint>
#define __aicore__
#undef __gm__
#define __gm__
#define GET_TILING_DATA(name, from) const int name = 100

#include "tikicpulib.h"
#define GET_TILING_DATA_WITH_STRUCT(type, name, from) const type name = 1000
#ifdef __CCE__
#error only the vendor's compiler has this
#endif

static inline unsigned __umulhi(unsigned, unsigned) { return 3; }
int Unmarked() { return __umulhi(0, 0) + AscendC::GetBlockNum(); }
__aicore__ inline int Twice(int x) { return 2 * x; }

template <int step>
__global__ __aicore__ void add(GM_ADDR x) {
    GET_TILING_DATA(first, x);
    GET_TILING_DATA_WITH_STRUCT(int, second, x);
    *(__gm__ int*)x += step * (first + second + Unmarked());
}

void Wrapper(GM_ADDR x) { add<10>(x); }
void NoKernel(GM_ADDR x) { ((int*)x)[16 * AscendC::GetBlockIdx()] += Unmarked(); }

int main() {
    int* x = (int*)AscendC::GmAlloc(128);
    x[0] = x[16] = Twice(2);
    auto twice = [&](GM_ADDR at) { add<1>(at), add<1>(at); };
    void (*pointer)(GM_ADDR) = Wrapper;
    ICPU_RUN_KF(twice, 1, (uint8_t*)x);
    ICPU_RUN_KF(Wrapper, 1, (uint8_t*)x);
    ICPU_RUN_KF(pointer, 1, (uint8_t*)x);
    ICPU_RUN_KF(NoKernel, 2, (uint8_t*)x);
    printf("%d %d", x[0], x[16]);
    AscendC::GmFree(x);
}"""


@pytest.mark.full
def test_cpu_mode(tmp_path):
    (tmp_path / "op.asc").write_text(CPU_MODE)
    done = run_files(tmp_path, "op.asc", "-DASCENDC_CPU_DEBUG", command="check")
    assert (done.status, done.stdout, done.report["findings"]) == (0, f"{4 + 22 * 1104 + 5} 9", []), done.stderr


@pytest.mark.full
def test_in_cpu_mode_a_kernel_that_is_only_called_is_refused(tmp_path):
    done = run(tmp_path, "__global__ void k() {}\nint main() { aclrtSetDevice(0); k(); }", "-DASCENDC_CPU_DEBUG")
    assert done.lines_of("launch") and "k is called without <<<...>>>" in done.stderr


OLDER = """
#include "graph/c_types.h"
#include "impl/dav_c220/kernel_operator_reg_others_impl.h"
#include "kernel_cube_intf.h"

__aicore__ inline int Thrice(int x) { return 3 * x; }
__simt_vf__ inline void threads(__gm__ int* out) { out[0] = Thrice(2); }  // HERE

template <class T> struct Named {};
template <class T, int n = 0> struct Numbered {};
template <class... T> struct Rank { static constexpr int value = 0; };
template <class T> struct Rank<Named<T>> { static constexpr int value = 1; };
template <typename T, template <typename, int...> typename Any>
struct Rank<Any<T>> { static constexpr int value = 2; };
static_assert(Rank<Named<int>>::value == 1 && Rank<Numbered<int>>::value == 2 && Rank<Numbered<int, 3>>::value == 0);

struct Shared { Mc2InitTiling first; Mc2CcTiling second; uint64_t windows[HCCL_MAX_RANK_NUM]; IbVerbsData* data; };
constexpr HardEvent Towards(pipe_t pipe) { return pipe == PIPE_M ? HardEvent::MTE1_M : HardEvent::S_V; }
__aicore__ inline void ForTheCube() { TQue<TPosition::A1, 1> queue; SetFlag<HardEvent::M_MTE1>(0); }

__global__ __vector__ void k(__gm__ int* out, bool on_the_cube) {
    asc_vf_call<threads>(dim3(1), out);
    if ASCEND_IS_AIC { ForTheCube(); }
    Order<Towards(PIPE_V)>();
    pipe_barrier(on_the_cube ? PIPE_FIX : PIPE_ALL);
    const SoftMaxShapeInfo shape(1, 2, 3, 4);
    out[16] = shape.oriSrcK + SoftMaxShapeInfo(5, 6, 7, 8).srcM + SoftMaxShapeInfo{.srcK = 1}.srcK;
    out[17] = __CCE__ + C_DT_BF16 + sizeof(float16_t);
}"""


def test_older_habits(rt):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        ops = kernels(OLDER)
    (warning,), (line,) = caught, marked(OLDER)
    assert "only earlier toolkits" in str(warning.message) and f":{line}" in str(warning.message)
    out = np.zeros(18, np.int32)
    ops.k[1](out, False)
    assert out[[0, 16, 17]].tolist() == [6, 10, 30]
    with pytest.raises(spmd_ascend.AclError, match="pipe_barrier is given a pipe or an event of the cube core"):
        ops.k[1](out, True)


INNER_SCOPE = """
__aicore__ inline void Store(__ubuf__ int* to, Reg::RegTensor<int>& values) {
    __VEC_SCOPE__ {
        Reg::MaskReg all = Reg::CreateMask<int>();
        Reg::StoreAlign(to, values, all);
    }
}

__global__ __vector__ void k(__gm__ int* out) {
    __ubuf__ int* ub = (__ubuf__ int*)Ub<int>(0).GetPhyAddr();
    __VEC_SCOPE__ {
        Reg::RegTensor<int> values;
        Reg::Arange(values, 5);
        Store(ub, values);
    }
    Order<HardEvent::V_MTE3>();
    DataCopy(Gm(out), Ub<int>(0), 64);
}"""


@pytest.mark.full
@pytest.mark.parametrize("options", [{}, {"check": True}, {"seed": 1}, {"profile": True}], ids=str)
def test_a_vector_scope_inside_another(options):
    with spmd_ascend.Runtime(backend="local", workers=1, **options):
        out = np.zeros(64, np.int32)
        kernels(INNER_SCOPE).k[1](out)
    assert out.tolist() == list(range(5, 69))


OWN_NAMES = """
struct LayerNormTiling { int own; };  // HERE
typedef char float16_t;  // HERE
constexpr int ONE_BLOCK_SIZE = 5;
constexpr uint32_t BITS = 0x40400000;
const float THREE = *(float*)&BITS;

__global__ __vector__ void k(__gm__ int* out, LayerNormTiling tiling) {
    *out = tiling.own + sizeof(float16_t) + THREE * ONE_BLOCK_SIZE;  // HERE
}"""


@pytest.mark.full
def test_a_programs_own_names_win(rt):
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(OWN_NAMES, strict=True)
    assert cited(caught.value.findings) == marked(OWN_NAMES)
    with pytest.warns(RuntimeWarning, match="is a name of Ascend C too"):
        ops = kernels(OWN_NAMES)
    out = np.zeros(1, np.int32)
    ops.k[1](out, np.array((100,), [("own", "i4")]))
    assert out == 116


HEADS = {
    "template <class T, int n = (1 > 2)> std::enable_if_t<n == 0, T> f(T x = g(1)) noexcept(true) { h(); }": ["f"],
    "struct A : B<1> { public: A() : x{1}, y(2) {} int operator()(int) const; bool operator<(A); };": [
        "A",
        "operator()",
        "operator<",
    ],
    'extern "C" { void f(); } namespace a::b { auto g() -> decltype(h()) {} }': ["f", "g"],
    "int x = f(1); enum class E { a }; int y[] = {g(1)}; struct alignas(8) S { int z = h(); };": [],
    "template <class T> __attribute__((used)) void A<T>::operator=(T) {}": ["operator="],
}


@pytest.mark.parametrize("text", HEADS)
def test_the_heads_of_functions_are_found(text):
    assert [head.name for head in function_heads.heads(text)] == HEADS[text]
