"""Programs that must not compile. Each stands under a part of its message, which must cite the marked lines."""

import numpy as np
import pytest
from programs import HEADERS, cited, kernels, marked

import spmd_ascend
from spmd_ascend.cli import show_passes

DECLARATIONS = {
    "returns int, and a __global__ function must return void": """
        __global__ int k() { return 1; }  // HERE
    """,
    "a __simt_vf__ function must return void": """
        __simt_vf__ int vf() { return 1; }  // HERE
    """,
    "member function": """
        struct S {
            static __global__ void k() {}  // HERE
        };
    """,
    "cannot also be __host__": """
        __global__ __host__ void k() {}  // HERE
    """,
    "parameter 2 by reference": """
        __global__ void k(int, int& x) {}  // HERE
    """,
    "not plain data": """
        struct S { ~S() {} };
        __global__ void k(S s) {}  // HERE
    """,
    "(4096), and the value must be 1 to 2048": """
        __global__ __launch_bounds__(4096) void k() {}  // HERE
    """,
    "__launch_bounds__(0)": """
        __global__ __launch_bounds__(0) void k() {}  // HERE
    """,
    "both __launch_bounds__ and __maxnreg__": """
        __global__ __launch_bounds__(8) __maxnreg__(8) void k() {}  // HERE
    """,
}

HOST_CODE = {
    "host code calls the __aicore__ function f": """
        __aicore__ void f() {}
        void g() { f(); }  // HERE
    """,
    "host code calls the __simt_vf__ function f": """
        __simt_vf__ void f() {}
        void g() { f(); }  // HERE
    """,
    "host code calls the __aicore__ function GetBlockIdx": """
        long g() { return GetBlockIdx(); }  // HERE
    """,
    "host code uses threadIdx": """
        int g() { return threadIdx.x; }  // HERE
    """,
    "k is a kernel, so a call of it needs <<<": """
        __global__ void k() {}
        void g() { k(); }  // HERE
    """,
    "f is launched, but is not __global__": """
        void f() {}
        void g() { f<<<1, 1>>>(); }  // HERE
    """,
    "use of undeclared identifier 'mistake'": """
        __global__ void k() {}
        void g() {
            k<<<1,
                mistake>>>();  // HERE
        }
    """,
}

DEVICE_CODE = {
    "the kernel k is recursive": """
        __global__ void k(int n) {
            if (n) k(n - 1);  // HERE
        }
    """,
    "k is recursive": """
        __global__ void k();
        __aicore__ void f() { k(); }  // HERE
        __global__ void k() { f(); }
    """,
    "inner is called from device code": """
        __global__ void inner() {}
        __global__ void k() { inner<<<1, 1>>>(); }  // HERE
    """,
    "calls the host function f": """
        inline int f() { return 1; }
        __global__ void k() { f(); }  // HERE
    """,
    "calls the host function malloc": """
        __global__ void k(void** p) { *p = malloc(4); }  // HERE
    """,
    "C++ library that runs only on the host": """
        #include <vector>
        __global__ void k() { std::vector<int> v(3); }  // HERE
    """,
    "calls the host function aclrtFree": """
        __global__ void k() { aclrtFree(nullptr); }  // HERE
    """,
    "the variable total, which lives on the host": """
        int total;
        __global__ void k() { total = 1; }  // HERE
    """,
    "class with virtual functions": """
        struct S { __aicore__ virtual void f() {} };  // HERE
        __global__ void k() { S s; }
    """,
    "none of the files defines it": """
        __aicore__ void f();
        __global__ void k() { f(); }  // HERE
    """,
}

EXECUTION_SPACES = {
    "a SIMT vector function calls the host function f": """
        void f() {}
        __simt_vf__ void vf() { f(); }  // HERE
        __global__ __vector__ void k() { asc_vf_call<vf>(dim3(1)); }
    """,
    "a SIMT vector function calls the __simd_callee__ function f": """
        __simd_callee__ void f() {}
        __simt_callee__ void g() { f(); }  // HERE
        __simt_vf__ void vf() { g(); }
    """,
    "a SIMD vector function calls the __simt_callee__ function f": """
        __simt_callee__ void f() {}
        __simd_vf__ void vf() { f(); }  // HERE
        __global__ __vector__ void k() { asc_vf_call<vf>(); }
    """,
    "calls the __simt_callee__ function asc_syncthreads": """
        __simd_vf__ void vf() { asc_syncthreads(); }  // HERE
    """,
    "calls the __aicore__ function SetFlag, and": """
        __simt_vf__ void vf() { SetFlag<HardEvent::V_S>(0); }  // HERE
    """,
    "scalar code calls the __simt_callee__ function f": """
        __simt_callee__ void f() {}
        __global__ __aicore__ void k() { f(); }  // HERE
    """,
    "scalar code calls the __simd_callee__ function CreateMask": """
        __global__ __vector__ void k() { Reg::CreateMask<float>(); }  // HERE
    """,
    "scalar code uses threadIdx": """
        __global__ __vector__ void k(int* p) { *p = threadIdx.x; }  // HERE
    """,
    "calls the vector function inner": """
        __simd_vf__ void inner() {}
        __simd_vf__ void vf() { inner(); }  // HERE
    """,
    "must be started by asc_vf_call": """
        __simt_vf__ void vf() {}
        __global__ __vector__ void k() { vf(); }  // HERE
    """,
    "neither __simt_vf__ nor __simd_vf__": """
        __aicore__ void vf() {}
        __global__ __vector__ void k() { asc_vf_call<vf>(); }  // HERE
    """,
    "needs a dim3": """
        __simt_vf__ void vf() {}
        __global__ __vector__ void k() { asc_vf_call<vf>(); }  // HERE
    """,
    "has no threads": """
        __simd_vf__ void vf() {}
        __global__ __vector__ void k() { asc_vf_call<vf>(dim3(1)); }  // HERE
    """,
}

UB = {
    "dynamic UB in 2 ways, LocalMemAllocator and TPipe": """
        __global__ __vector__ void k() {
            LocalMemAllocator<Hardware::UB> ub;
            ub.Alloc<float, 8>();  // HERE
            TPipe pipe;
            TBuf<> buffer;
            pipe.InitBuffer(buffer, 32);  // HERE
        }
    """,
    "an extern __ubuf__ array and LocalMemAllocator": """
        extern __ubuf__ int all[];
        __simt_vf__ void vf() { all[1] = 0; }  // HERE
        __global__ __vector__ void k() {
            LocalMemAllocator<Hardware::UB>().Alloc<float>(8);  // HERE
            asc_vf_call<vf>(dim3(1));
        }
    """,
    "an initialiser for the __ubuf__ variable a": """
        __global__ void k() {
            __ubuf__ int a[2][2] = {};  // HERE
        }
    """,
    "needs a constant size": """
        __global__ void k(int n) {
            if (n) {
                __ubuf__ int a[n];  // HERE
            }
        }
    """,
    "in a constant initialiser": """
        __ubuf__ int a[4];
        __global__ void k(int i) {
            int* p[] = {a, a + 1};  // HERE
            *p[i] = 0;
        }
    """,
}

API_CALLS = {
    "does not take this element type": """
        __global__ void k() {
            Mul(Ub<int8_t>(0), Ub<int8_t>(0), Ub<int8_t>(0), 1);  // HERE
        }
    """,
    "PIPE_S> is not allowed": """
        __global__ void k() { PipeBarrier<PIPE_S>(); }  // HERE
    """,
    "does not list this type": """
        __global__ void k(float* p) { asc_atomic_and(p, 1); }  // HERE
    """,
    "help: it is in simt_api/cooperative_groups.h": """
        __global__ void k() { this_thread_block(); }  // HERE
    """,
}

NOT_EMULATED = {
    "is a __cube__ kernel": """
        __global__ __cube__ void k() {}  // HERE
    """,
    "__mix__(1, 2), which needs a cube core": """
        __global__ __mix__(1, 2) void k() {}  // HERE
    """,
    "conv3d_api.h is part of Cube": """
        #include "lib/conv/conv3d/conv3d_api.h"  // HERE
    """,
    "matmul::Matmul is part of Cube": """
        #include "lib/matmul_intf.h"
        matmul::Matmul<int> product;  // HERE
    """,
    "MatmulType, of the Cube API": """
        #include "lib/matmul_intf.h"
        using namespace matmul;
        MatmulType<1> a;  // HERE
    """,
    "AscendC::Mmad, of the Cube API, is not": """
        __global__ void k() { AscendC::Mmad(1, 2); }  // HERE
    """,
    "TPosition::A1, of the Cube API, is not": """
        __global__ void k() { TQue<TPosition::A1, 1> q; }  // HERE
    """,
    "AscendC::CheckLocalMemoryIA, of the basic API, is not emulated": """
        void f() { AscendC::CheckLocalMemoryIA(1); }  // HERE
    """,
    "aclmdlExecute is not emulated": """
        void f() { aclmdlExecute(0, 0, 0); }  // HERE
    """,
    "that form is not emulated": """
        __global__ void k() { Duplicate(Ub<int>(0), 1, 64, 1); }  // HERE
    """,
}

RULES = DECLARATIONS | HOST_CODE | DEVICE_CODE | EXECUTION_SPACES | UB | API_CALLS | NOT_EMULATED

NOT_ON_910B = {
    "k is SIMT code, and ascend910b has no SIMT": """
        __global__ void k() { asc_syncthreads(); }  // HERE
    """,
    "threadIdx is for SIMT code": """
        __global__ void k(int* p) { p[threadIdx.x] = 0; }  // HERE
    """,
    "vf is SIMT code": """
        __simt_vf__ void vf() {}  // HERE
    """,
    "has no vector registers": """
        __simd_vf__ void vf() {}  // HERE
    """,
    "scalar atomics need architecture 3510": """
        __global__ void k(int* p) { AtomicAdd(p, 1); }  // HERE
    """,
    "on the chosen chip": """
        __global__ void k() { Add(Ub<int8_t>(0), Ub<int8_t>(0), Ub<int8_t>(0), 1); }  // HERE
    """,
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

        struct Plain {
            int a = 1;
            Plain() = default;
            constexpr int get() const { return a; }
        };
        constexpr int TABLE[] = {1, 2};

        __simt_vf__ void threads(__gm__ int* p) {
            auto pick = [&](int i) { return std::max(TABLE[i], std::numeric_limits<int>::min()); };
            Plain plain;
            *p = both(twice(thrice(pick(*p)))) + plain.get() + sqrtf(*p);
        }

        struct Static {
            __simd_vf__ static void vf(int x) { both(x); }
        };

        __global__ __aicore__ void k(__gm__ int* p) {
            asc_vf_call<threads>(dim3(1), p);
            asc_vf_call<threads>(2, p);
            AscendC::asc_vf_call<threads>({1, 2}, p);
            Static::vf(anywhere(*p));
        }

        int host(int x) { return anywhere(thrice(twice(x))); }
    """)
    assert dir(ops) == ["k"]


def test_warnings_cite_the_users_line():
    text = """
        __global__ __vector__ void k() {
            SyncAll();  // HERE
        }
    """
    with pytest.warns(RuntimeWarning, match=rf"(?s)__mix__\(0, 1\).*<source>:{min(marked(text))} "):
        kernels(text)


def test_what_the_vendors_older_clang_takes_is_taken_in_silence():
    assert kernels("""
        template <typename T> struct Own {
            template <typename U> __aicore__ void set(U* at) { *at = 1; }
        };
        template <typename T> __aicore__ void set(T* at) { Own<T>().template set(at); }
        __global__ __vector__ void k(int* at) { set(at); }
    """).k


@pytest.mark.full
def test_a_program_may_have_the_names_of_hooks_that_it_does_not_include(rt):
    ops = kernels("""
        extern "C" __callee__ int spmd_loop_index(int x) { return x + 1; }
        __simd_vf__ void vf(__ubuf__ int* out) {
            Reg::RegTensor<int> value;
            Reg::MaskReg all = Reg::CreateMask<int>();
            Reg::Duplicate(value, spmd_loop_index(1));
            Reg::StoreAlign(out, value, all);
        }
        __global__ __vector__ void k(__gm__ int* out) {
            __ubuf__ int values[64];
            asc_vf_call<vf>(values);
            Order<HardEvent::V_S>();
            *out = values[0];
        }
    """)
    out = np.zeros(1, np.int32)
    ops.k[1](out)
    assert out[0] == 2


def lowered_for_profile(text, folder):
    (folder / "k.asc").write_text(HEADERS + text)
    return show_passes.main([str(folder / "k.asc"), str(folder / "ir"), "--profile"])


@pytest.mark.full
def test_the_profiler_refuses_a_function_with_the_name_of_one_of_its_own(tmp_path, capsys):
    text = """
        extern "C" __aicore__ void spmd_profile_branch(int) {}
        __global__ void k() { spmd_profile_branch(threadIdx.x); }
    """
    assert lowered_for_profile(text, tmp_path) == 1
    assert "the profiler needs the name spmd_profile_branch" in capsys.readouterr().err


def test_the_profiler_leaves_a_string_that_names_a_hook(tmp_path):
    text = """
        __global__ __vector__ void k() {
            printf("@spmd_set_flag");
            Order<HardEvent::V_S>();
        }
    """
    assert lowered_for_profile(text, tmp_path) == 0
    final = max((tmp_path / "ir").iterdir()).read_text()
    assert 'c"@spmd_set_flag\\00"' in final and "call void @spmd_profile_set_flag(" in final
