"""Runs snippets of register code on NumPy data.

A snippet has the registers `a`, `b` and `d`, loaded from the test's three arrays, and the masks `m` and `all`. `in`
points to the first array in UB. Unless the snippet returns, `d` is its result. Otherwise it has written to `out`.
"""

import numpy as np
from device import BF16, C_TYPES, switch_cases

BLANK = 0xA5
NAMES = {name: dtype for dtype, name in C_TYPES.items()} | {"complex64": np.dtype(np.complex64)}
INTEGERS = [f"{sign}int{bits}_t" for bits in (8, 16, 32, 64) for sign in ("", "u")]
FLOATS = ["half", "float"]
NUMBERS = [*INTEGERS, *FLOATS, "bfloat16_t"]

_OUT, _A, _B, _D, _MASK, _END = 0, 1024, 2048, 2560, 3072, 3104
_FRAME = f"""
using namespace Reg;
#define AS(T, x) ((RegTensor<T>&)x)
#define AT(T, x) ((__ubuf__ T*)x)
template <typename R> struct Operands {{
    using T = typename R::ActualT;
    R a, b, d;
    MaskReg m, all;
    __simd_callee__ __attribute__((noinline)) Operands(__ubuf__ uint8_t* ub) {{
        LoadAlign(a, AT(T, (ub + {_A})));
        LoadAlign(b, AT(T, (ub + {_B})));
        LoadAlign(d, AT(T, (ub + {_D})));
        LoadAlign(m, ub + {_MASK});
        all = CreateMask<uint8_t>();
    }}
    __simd_callee__ __attribute__((noinline)) void Keep(__ubuf__ T* out) {{ StoreAlign(out, d, all); }}
}};
"""
_VECTOR_FUNCTION = """
__simd_vf__ void vf{group}(__ubuf__ uint8_t* ub, int snippet, uint32_t n) {{
    using R = RegTensor<{register}>;
    using T = R::ActualT;
    Operands<R> operands(ub);
    auto& [a, b, d, m, all] = operands;
    __ubuf__ T *out = AT(T, ub), *in = AT(T, (ub + {first_input}));
    switch (snippet) {{ {cases} }}
    operands.Keep(AT(T, ub));
}}
"""
_KERNEL = f"""
__global__ __vector__ void run(__gm__ uint8_t* records, int count, int group, int snippet, int n, uint64_t control) {{
    InitSocState();
    SetCtrlSpr<48, 48>(control >> 48 & 1);
    SetCtrlSpr<53, 53>(control >> 53 & 1);
    SetCtrlSpr<59, 59>(control >> 59 & 1);
    SetCtrlSpr<60, 60>(control >> 60 & 1);
    LocalTensor<uint8_t> ub(TPosition::VECCALC, 0, {_END});
    for (int i = 0; i < count; ++i) {{
        DataCopy(ub, Gm(records + i * {_END}), {_END});
        PipeBarrier<PIPE_ALL>();
        CALLS
        PipeBarrier<PIPE_ALL>();
        DataCopy(Gm(records + i * {_END}), ub, {_A});
        PipeBarrier<PIPE_ALL>();
    }}
    ResetCtrlSpr<48, 48>();
}}
"""


class Snippets:
    """Each is given with the arguments of its RegTensor, such as "int64_t, RegTraitNumTwo"."""

    def __init__(self, snippets, preamble=""):
        self.groups = {}
        for register, code in snippets:
            self.groups.setdefault(register, []).append(code)
        functions, calls = "", ""
        for group, (register, codes) in enumerate(self.groups.items()):
            functions += _VECTOR_FUNCTION.format(
                group=group, register=register, first_input=_A, cases=switch_cases(codes)
            )
            calls += f"if (group == {group}) asc_vf_call<vf{group}>(AT(uint8_t, ub.GetPhyAddr()), snippet, n);\n"
        self.source = _FRAME + preamble + functions + _KERNEL.replace("CALLS", calls)

    def run(self, ops, register, code, a, b=None, d=None, mask=None, n=0, control=(48, 60)):
        """Each array has a row for each round. Gives the 1024 bytes of `out` of each. `control` has the bits to set."""
        records = np.full((len(a), _END), BLANK, np.uint8)
        for at, rows in ((_A, a), (_B, b), (_D, d)):
            if rows is not None:
                data = np.ascontiguousarray(rows).view(np.uint8)
                records[:, at : at + data.shape[1]] = data
        records[:, _MASK:] = 0xFF if mask is None else np.packbits(mask, axis=1, bitorder="little")
        group, bits = list(self.groups).index(register), sum(1 << bit for bit in control)
        ops.run[1](records, len(records), group, self.groups[register].index(code), n, bits)
        return records[:, _OUT:_A].copy()


def dtype_of(register):
    return NAMES[register.split(",")[0]]


def lanes_of(register):
    return (512 if "Two" in register else 256) // dtype_of(register).itemsize


def rows(values, lanes):
    return np.resize(values, (-(-len(values) // lanes), lanes))


def masks(count, seed=0):
    """The first is full and the second empty. In the others, the bits that an element ignores are random too."""
    bits = np.random.default_rng(seed).random((count, 256)) < 0.8
    bits[0], bits[1:2] = True, False
    return bits


def random_rows(dtype, count, lanes, seed=0):
    """No NaNs, so that every bit counts in a comparison."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "f" or dtype == BF16:
        return (random.standard_normal((count, lanes)) * 8).astype(dtype)
    return np.frombuffer(random.bytes(count * lanes * dtype.itemsize), dtype).reshape(count, lanes)
