"""Tables of SIMT calls that take and give plain values, as one kernel for each signature."""

import functools
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from device import C_TYPES, close, every, same, samples

FRAME = """
template <typename To, typename From> __simt_callee__ inline To As(From from) { return __builtin_bit_cast(To, from); }
#define I (blockIdx.x * blockDim.x + threadIdx.x)
"""
# The last store is the witness that all of them ran, as a printf would keep the threads from being vectorised.
KERNEL = """
__simt_vf__ inline void threads{index}({parameters}, unsigned count) {{
    if (I >= count) return;
    {loads}
    {stores}
    // witness table{index}
    {last_store}
}}
__global__ __vector__ void table{index}({parameters}, unsigned count, int overflows, int is_global) {{
    SetCtrlSpr<48, 48>(overflows);
    SetCtrlSpr<60, 60>(is_global);
    asc_vf_call<threads{index}>(dim3(1024), out, {inputs}, count);
    ResetCtrlSpr<48, 48>();
    ResetCtrlSpr<60, 60>();
}}
"""


@dataclass
class Case:
    """`call` is in terms of x, y, z and w. `model` takes arrays, and `ulps` is None for an exact match."""

    call: str
    result: object
    arguments: tuple
    model: object
    ulps: int | None = None
    inputs: object = None


@functools.cache
def _inputs(types):
    if len(types) == 1 and types[0].base.itemsize <= 2:
        return [every(types[0].base)]
    return [samples(dtype.base, len(types))[index] for index, dtype in enumerate(types)]


def pair(dtype):
    return np.dtype((dtype, 2))


_PAIRS = {"half": "half2", "bfloat16_t": "bfloat16x2_t", "float": "float2", "uint8_t": "uchar2"}


def _c_type(dtype):
    return _PAIRS[C_TYPES[dtype.base]] if dtype.shape else C_TYPES[dtype]


def _kernel(index, types, cases):
    """`types` are those of the result and the arguments. `out` has a row for each case."""
    result, *arguments = map(_c_type, types)
    names = "xyzw"[: len(arguments)]
    inputs = [f"{c_type}* {name}s" for c_type, name in zip(arguments, names, strict=True)]
    stores = [f"out[{row} * count + I] = {case.call};" for row, case in enumerate(cases)]
    return KERNEL.format(
        index=index,
        parameters=", ".join([f"{result}* out", *inputs]),
        inputs=", ".join(f"{name}s" for name in names),
        loads=" ".join(f"const auto {name} = {name}s[I];" for name in names),
        stores="\n    ".join(stores[:-1]),
        last_store=stores[-1],
    )


class Table:
    """Each kernel starts its threads from scalar code, which can set bits 48 and 60 of the control register."""

    def __init__(self, cases):
        self.groups = defaultdict(list)
        for case in cases:
            self.groups[tuple(map(np.dtype, (case.result, *case.arguments)))].append(case)
        self.source = FRAME + "".join(_kernel(index, *group) for index, group in enumerate(self.groups.items()))

    def check(self, ops, overflows=1, is_global=1, **settings):
        """`settings` go to each model."""
        failures = []
        for index, (types, cases) in enumerate(self.groups.items()):
            inputs = cases[0].inputs or _inputs(types[1:])
            count = min(map(len, inputs))
            inputs = [
                np.stack([values[:count], values[:count][::-1]], 1) if type_.shape else values[:count].copy()
                for values, type_ in zip(inputs, types[1:], strict=True)
            ]
            out = np.zeros((len(cases), count), types[0])
            ops[f"table{index}"][-(-count // 1024)](out, *inputs, count, overflows, is_global)
            if out[-1].view(np.uint8).any():
                ops.witness(f"table{index}")
            for found, case in zip(out, cases, strict=True):
                with np.errstate(all="ignore"):
                    wanted = case.model(*inputs, **settings)
                what = f"{case.call} on {types[1]}"
                try:
                    if case.ulps is None:
                        same(found, wanted, what, *inputs)
                    else:
                        close(found, wanted, case.ulps, what, *inputs)
                except AssertionError as error:
                    failures.append(str(error))
        assert not failures, "\n".join(failures)
