"""Runs many statements of the C API's register calls from one source, each on its own pages of UB.

A statement has the vector registers a, b, d and e, the masks m, x, y and r, and the scalar s, all loaded from its page.
It may store to the page's `MEMORY`, and leave a pointer in `moved`. Its model says what changes, and all else must not.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from types import SimpleNamespace

import ml_dtypes
import numpy as np
from device import BF16, C_TYPES, close, same, samples, switch_cases

ROUNDS = 4
PAGE, MEMORY = 3072, slice(1024, 2048)
_VECTORS = {"a": 0, "b": 256, "d": 512, "e": 512}
_MASKS = {"m": 768, "x": 800, "y": 832, "r": 832}
_SCALAR, _MOVED = 864, 2592
_RESULTS = {"d": 2048, "e": 2304, "r": 2560}

# The types that NumPy lacks are bytes.
DTYPES = {name: dtype for dtype, name in C_TYPES.items()}
DTYPES |= dict.fromkeys(["hifloat8_t", "fp8_e8m0_t", "int4x2_t", "fp4x2_e2m1_t", "fp4x2_e1m2_t"], np.dtype(np.uint8))
DTYPES |= {"fp8_e4m3fn_t": np.dtype(ml_dtypes.float8_e4m3fn), "fp8_e5m2_t": np.dtype(ml_dtypes.float8_e5m2)}

_FRAME = """
#include "c_api/asc_simd.h"
struct Registers { vector_uint8_t a, b, d, e; vector_bool m, x, y, r; __ubuf__ void* moved; };
CASES
__simd_vf__ void Run(__ubuf__ uint8_t* page, uint32_t number) {
    Registers all;
    __ubuf__ uint32_t* masks = (__ubuf__ uint32_t*)(page + 768);
    asc_loadalign(all.a, page); asc_loadalign(all.b, page + 256); asc_loadalign(all.d, page + 512); all.e = all.d;
    asc_loadalign(all.m, masks); asc_loadalign(all.x, masks + 8); asc_loadalign(all.y, masks + 16); all.r = all.y;
    all.moved = page;
    switch (number) { CALLS }
    const vector_bool whole = asc_create_mask_b8(PAT_ALL);
    asc_storealign(page + 2048, all.d, whole); asc_storealign(page + 2304, all.e, whole);
    asc_storealign(page + 2560, all.r);
    *(__ubuf__ int32_t*)(page + 2592) = (__ubuf__ uint8_t*)all.moved - page;
}
__global__ __vector__ void run(__gm__ uint8_t* pages, uint32_t count, uint32_t global_modes) {
    asc_init();
    SetCtrlSpr<60, 60>(global_modes);
    __ubuf__ uint8_t page[3072];
    for (uint32_t index = 0; index < count; ++index) {
        asc_copy_gm2ub_sync(page, pages + index * 3072, 3072);
        asc_vf_call<Run>(page, index / ROUNDS);
        asc_sync();
        asc_copy_ub2gm_sync(pages + index * 3072, page, 3072);
    }
}
"""
_CASE = """
__simd_callee__ __attribute__((noinline)) void Case{number}(Registers& all, __ubuf__ uint8_t* page) {{
    auto& a = (vector_{a}&)all.a;
    auto& b = (vector_{b}&)all.b;
    auto &d = (vector_{d}&)all.d, &e = (vector_{d}&)all.e;
    vector_bool &m = all.m, &x = all.x, &y = all.y, &r = all.r;
    __ubuf__ void*& moved = all.moved;
    const {s} s = *(__ubuf__ {s}*)(page + 864);
    {code};
}}"""


def any_values(dtype, random, shape):
    pool = samples(dtype, count=64, seed=int(random.integers(1 << 30)))[0]
    return random.choice(pool, shape)


def between(least, most, step=1):
    return lambda dtype, random, shape: (random.integers(least / step, most / step + 1, shape) * step).astype(dtype)


@dataclass
class Case:
    """`types` are those of a, d, b and s, where each one left out is that of a. `values` makes the named inputs."""

    code: str
    types: str
    model: Callable
    values: dict = field(default_factory=dict)
    ulps: int = 0
    decode: Callable | None = None

    def type_of(self, name):
        types = self.types.split()
        return (types + types[:1] * 3)["adbs".index(name.replace("e", "d"))]


def source(cases):
    functions = "".join(
        _CASE.format(number=number, code=case.code, **{name: case.type_of(name) for name in "abds"})
        for number, case in enumerate(cases)
    )
    calls = switch_cases(f"Case{number}(all, page)" for number in range(len(cases)))
    return _FRAME.replace("ROUNDS", str(ROUNDS)).replace("CALLS", calls).replace("CASES", functions)


def bits(raw):
    return np.unpackbits(raw, axis=-1, bitorder="little").astype(bool)


def packed(mask):
    return np.packbits(mask, axis=-1, bitorder="little")


def lanes_of(mask, like):
    return mask[:, :: 256 // like.shape[1]]


def zeroed(mask, values):
    return np.where(lanes_of(mask, values), values, np.zeros((), values.dtype))


def wide(values):
    return values.astype(np.float64 if values.dtype.kind == "f" or values.dtype == BF16 else np.int64)


def _fill(case, pages, random):
    """The first round's mask m is full, and the others are random."""
    given = SimpleNamespace(page=pages, memory=pages[:, MEMORY])
    pages[0, _MASKS["m"] :][:32] = 0xFF
    for name, at in (_VECTORS | {"s": _SCALAR}).items():
        dtype = DTYPES[case.type_of(name)]
        view = pages[:, at : at + (dtype.itemsize if name == "s" else 256)].view(dtype)
        if name != "e":
            view[:] = case.values.get(name, any_values)(dtype, random, view.shape)
        setattr(given, name, view)
    for name, at in _MASKS.items():
        setattr(given, name, bits(pages[:, at : at + 32]))
    return given


def _compare(case, given, found, wanted):
    what = f"{case.code} on {case.types}"
    for name in "de":
        raw = found[:, _RESULTS[name] :][:, :256]
        if name not in wanted:
            same(raw, given.d.view(np.uint8), f"{what}: {name} is kept")
        elif case.ulps:
            close(raw.view(given.d.dtype), wanted[name], case.ulps, what, given.a, given.b)
        elif case.decode:
            same(case.decode(raw), wanted[name], what, given.a)
        else:
            same(raw.view(given.d.dtype), np.asarray(wanted[name]).astype(given.d.dtype), what, given.a, given.b)
    mask = wanted.get("r", given.r)
    same(lanes_of(bits(found[:, _RESULTS["r"] :][:, :32]), mask), mask, f"{what}: r")
    same(found[:, MEMORY], wanted.get("memory", given.memory), f"{what}: memory")
    same(found[:, : MEMORY.start], given.page[:, : MEMORY.start], f"{what}: the inputs")
    same(found[:, _MOVED : _MOVED + 4].view(np.int32), wanted.get("moved", 0), f"{what}: the pointer")


def check(rt, ops, cases, global_modes=True):
    random = np.random.default_rng(0)
    pages = random.integers(0, 256, (len(cases), ROUNDS, PAGE), np.uint8)
    with np.errstate(all="ignore"):
        inputs = [_fill(case, own_pages, random) for case, own_pages in zip(cases, pages, strict=True)]
    found, pointer = np.empty_like(pages), rt.aclrtMalloc(pages.nbytes)
    rt.aclrtMemcpy(pointer, pages)
    ops.run[1](pointer, len(cases) * ROUNDS, global_modes)
    rt.aclrtSynchronizeDevice()
    rt.aclrtMemcpy(found, pointer)
    failures = []
    for case, given, results in zip(cases, inputs, found, strict=True):
        given.global_modes = global_modes
        try:
            with np.errstate(all="ignore"):
                _compare(case, given, results, case.model(given))
        except AssertionError as error:
            failures.append(str(error))
    assert not failures, "\n".join([f"{len(failures)} of {len(cases)} fail", *failures[:40]])
