"""Programs that must not compile. Each error must be at the marked lines."""

import pytest
from programs import cited, kernels, marked

import spmd_ascend

SIMT_CALL = "__global__ __vector__ void k() { asc_vf_call<vf>(dim3(1)); }"
SIMD_CALL = "__global__ __vector__ void k() { asc_vf_call<vf>(); }"

RULES = {
    "returns int, and a __global__ function must return void": "__global__ int k() { return 1; }  // HERE",
    "a __simt_vf__ function must return void": "__simt_vf__ int vf() { return 1; }  // HERE",
    "member function": "struct S {\n static __global__ void k() {}  // HERE\n};",
    "cannot also be __host__": "__global__ __host__ void k() {}  // HERE",
    "parameter 2 by reference": "__global__ void k(int, int& x) {}  // HERE",
    "not plain data": "struct S { ~S() {} };\n__global__ void k(S s) {}  // HERE",
    "(4096), and the value must be 1 to 2048": "__global__ __launch_bounds__(4096) void k() {}  // HERE",
    "__launch_bounds__(0)": "__global__ __launch_bounds__(0) void k() {}  // HERE",
    "both __launch_bounds__ and __maxnreg__": "__global__ __launch_bounds__(8) __maxnreg__(8) void k() {}  // HERE",
    "the kernel k is recursive": "__global__ void k(int n) {\n if (n) k(n - 1);  // HERE\n}",
    "k is recursive": "__global__ void k();\n__aicore__ void f() { k(); }  // HERE\n__global__ void k() { f(); }",
    "inner is called from device code": (
        "__global__ void inner() {}\n__global__ void k() { inner<<<1, 1>>>(); }  // HERE"
    ),
    "host code calls the __aicore__ function f": "__aicore__ void f() {}\nvoid g() { f(); }  // HERE",
    "host code calls the __simt_vf__ function f": "__simt_vf__ void f() {}\nvoid g() { f(); }  // HERE",
    "host code calls the __aicore__ function GetBlockIdx": "long g() { return GetBlockIdx(); }  // HERE",
    "host code uses threadIdx": "int g() { return threadIdx.x; }  // HERE",
    "k is a kernel, so a call of it needs <<<": "__global__ void k() {}\nvoid g() { k(); }  // HERE",
    "f is launched, but is not __global__": "void f() {}\nvoid g() { f<<<1, 1>>>(); }  // HERE",
    "calls the host function f": "inline int f() { return 1; }\n__global__ void k() { f(); }  // HERE",
    "calls the host function malloc": "__global__ void k(void** p) { *p = malloc(4); }  // HERE",
    "C++ library that runs only on the host": (
        "#include <vector>\n__global__ void k() { std::vector<int> v(3); }  // HERE"
    ),
    "calls the host function aclrtFree": "__global__ void k() { aclrtFree(nullptr); }  // HERE",
    "the variable total, which lives on the host": "int total;\n__global__ void k() { total = 1; }  // HERE",
    "class with virtual functions": (
        "struct S { __aicore__ virtual void f() {} };  // HERE\n__global__ void k() { S s; }"
    ),
    "differ only in their qualifiers": "void f() {}\n__aicore__ void f() {}  // HERE",
    "none of the files defines it": "__aicore__ void f();\n__global__ void k() { f(); }  // HERE",
    "a SIMT vector function calls the __aicore__ function f": (
        f"__aicore__ void f() {{}}\n__simt_vf__ void vf() {{ f(); }}  // HERE\n{SIMT_CALL}"
    ),
    "a SIMT vector function calls the __simd_callee__ function f": (
        "__simd_callee__ void f() {}\n__simt_callee__ void g() { f(); }  // HERE\n__simt_vf__ void vf() { g(); }"
    ),
    "a SIMD vector function calls the __simt_callee__ function f": (
        f"__simt_callee__ void f() {{}}\n__simd_vf__ void vf() {{ f(); }}  // HERE\n{SIMD_CALL}"
    ),
    "calls the __simt_callee__ function asc_syncthreads": "__simd_vf__ void vf() { asc_syncthreads(); }  // HERE",
    "calls the __aicore__ function GetBlockIdx, and": "__simt_vf__ void vf() { GetBlockIdx(); }  // HERE",
    "scalar code calls the __simt_callee__ function f": (
        "__simt_callee__ void f() {}\n__global__ __aicore__ void k() { f(); }  // HERE"
    ),
    "scalar code calls the __simd_callee__ function CreateMask": (
        "__global__ __vector__ void k() { Reg::CreateMask<float>(); }  // HERE"
    ),
    "scalar code uses threadIdx": "__global__ __vector__ void k(int* p) { *p = threadIdx.x; }  // HERE",
    "calls the vector function inner": "__simd_vf__ void inner() {}\n__simd_vf__ void vf() { inner(); }  // HERE",
    "must be started by asc_vf_call": "__simt_vf__ void vf() {}\n__global__ __vector__ void k() { vf(); }  // HERE",
    "neither __simt_vf__ nor __simd_vf__": f"__aicore__ void vf() {{}}\n{SIMD_CALL}  // HERE",
    "needs a dim3": f"__simt_vf__ void vf() {{}}\n{SIMD_CALL}  // HERE",
    "has no threads": f"__simd_vf__ void vf() {{}}\n{SIMT_CALL}  // HERE",
    "dynamic UB in 2 ways, LocalMemAllocator and TPipe": """
__global__ __vector__ void k() {
    LocalMemAllocator<Hardware::UB> ub;
    ub.Alloc<float, 8>();  // HERE
    TPipe pipe;
    TBuf<> buffer;
    pipe.InitBuffer(buffer, 32);  // HERE
}""",
    "an extern __ubuf__ array and LocalMemAllocator": """
extern __ubuf__ int all[];
__simt_vf__ void vf() { all[1] = 0; }  // HERE
__global__ __vector__ void k() {
    LocalMemAllocator<Hardware::UB>().Alloc<float>(8);  // HERE
    asc_vf_call<vf>(dim3(1));
}""",
    "use of undeclared identifier 'mistake'": "__global__ void k() {}\nvoid g() { k<<<1,\n mistake>>>(); }  // HERE",
    "does not take this element type": (
        "__global__ void k() {\n Mul(Ub<int8_t>(0), Ub<int8_t>(0), Ub<int8_t>(0), 1);  // HERE\n}"
    ),
    "PIPE_S> is not allowed": "__global__ void k() { PipeBarrier<PIPE_S>(); }  // HERE",
    "does not list this type": "__global__ void k(float* p) { asc_atomic_and(p, 1); }  // HERE",
    "is a __cube__ kernel": "__global__ __cube__ void k() {}  // HERE",
    "__mix__(1, 2), which needs a cube core": "__global__ __mix__(1, 2) void k() {}  // HERE",
    "kernel_cube_intf.h is part of Cube": '#include "basic_api/kernel_cube_intf.h"  // HERE',
    "matmul::Matmul is part of Cube": '#include "lib/matmul_intf.h"\nmatmul::Matmul<int> product;  // HERE',
    "MatmulType, of the Cube API": '#include "lib/matmul_intf.h"\nusing namespace matmul; MatmulType<1> a;  // HERE',
    "AscendC::Mmad, of the Cube API, is not": "__global__ void k() { AscendC::Mmad(1, 2); }  // HERE",
    "TPosition::A1, of the Cube API, is not": "__global__ void k() { TQue<TPosition::A1, 1> q; }  // HERE",
    "AscendC::DeepNorm, of the high-level API, is not emulated": "void f() { AscendC::DeepNorm<half>(1); }  // HERE",
    "help: it is in simt_api/cooperative_groups.h": "__global__ void k() { this_thread_block(); }  // HERE",
    "aclmdlExecute is not emulated": "void f() { aclmdlExecute(0, 0, 0); }  // HERE",
    "that form is not emulated": "__global__ void k() { Duplicate(Ub<int>(0), 1, 64, 1); }  // HERE",
    "an initialiser for the __ubuf__ variable a": "__global__ void k() {\n __ubuf__ int a[2][2] = {};  // HERE\n}",
    "needs a constant size": "__global__ void k(int n) {\n if (n) { __ubuf__ int a[n]; }  // HERE\n}",
    "in a constant initialiser": (
        "__ubuf__ int a[4];\n__global__ void k(int i) { int* p[] = {a, a + 1}; *p[i] = 0; }  // HERE"
    ),
}

NOT_ON_910B = {
    "k is SIMT code, and ascend910b has no SIMT": "__global__ void k() { asc_syncthreads(); }  // HERE",
    "threadIdx is for SIMT code": "__global__ void k(int* p) { p[threadIdx.x] = 0; }  // HERE",
    "vf is SIMT code": "__simt_vf__ void vf() {}  // HERE",
    "has no vector registers": "__simd_vf__ void vf() {}  // HERE",
    "scalar atomics need architecture 3510": "__global__ void k(int* p) { AtomicAdd(p, 1); }  // HERE",
    "on the chosen chip": "__global__ void k() { Add(Ub<int8_t>(0), Ub<int8_t>(0), Ub<int8_t>(0), 1); }  // HERE",
}


@pytest.mark.parametrize("message", [*RULES, *NOT_ON_910B])
def test_refused(message):
    text = (RULES | NOT_ON_910B)[message]
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(text, device="ascend910b" if message in NOT_ON_910B else "ascend950")
    assert message in str(caught.value)
    assert marked(text) <= cited(caught.value.findings[:1]), str(caught.value)
    assert "/native/" not in str(caught.value)


def test_what_the_rules_allow():
    ops = kernels("""
#include <algorithm>
#include <limits>
#define CONSTANT constexpr
CONSTANT int
twice(int x) { return 2 * x; }
__aicore__ constexpr int thrice(int x) { return 3 * x; }
__callee__ int both(int x) { return x; }
__host__ __aicore__ int anywhere(int x) { return x; }
struct Plain { int a = 1; Plain() = default; constexpr int get() const { return a; } };
constexpr int TABLE[] = {1, 2};
__simt_vf__ void threads(__gm__ int* p) {
    auto pick = [&](int i) { return std::max(TABLE[i], std::numeric_limits<int>::min()); };
    Plain plain;
    *p = both(twice(thrice(pick(*p)))) + plain.get() + sqrtf(*p);
}
struct Static { __simd_vf__ static void vf(int x) { both(x); } };
__global__ __aicore__ void k(__gm__ int* p) {
    asc_vf_call<threads>(dim3(1), p), asc_vf_call<threads>(2, p), AscendC::asc_vf_call<threads>({1, 2}, p);
    Static::vf(anywhere(*p));
}
int host(int x) { return anywhere(thrice(twice(x))); }
""")
    assert dir(ops) == ["k"]


def test_warnings_cite_the_users_line():
    text = "__global__ __vector__ void k() {\n SyncAll();  // HERE\n}"
    with pytest.warns(RuntimeWarning, match=rf"(?s)__mix__\(0, 1\).*<source>:{min(marked(text))} "):
        kernels(text)


def test_what_the_vendors_older_clang_takes_is_taken_in_silence():
    assert kernels("""
        template <typename T> struct Own { template <typename U> __aicore__ void set(U* at) { *at = 1; } };
        template <typename T> __aicore__ void set(T* at) { Own<T>().template set(at); }
        __global__ __vector__ void k(int* at) { set(at); }""").k
