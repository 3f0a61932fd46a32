"""A bench for the high-level API: one kernel that loads UB, makes one of many calls, and stores UB again.

A call finds tensors `a` to `i` of its element type T, `As<U>(x)` to see one as another type, and `tmp`.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from device import C_TYPES, close, same, switch_cases
from programs import cited, run_files

import spmd_ascend

SLOTS, SLOT_BYTES = "abcdefghi", 8192

FRAME = """
template <typename T> __aicore__ inline LocalTensor<T> Slot(int i) {
    return {TPosition::VECCALC, uint32_t(i * 8192), uint32_t(8192 / sizeof(T))};
}
template <typename U, typename T> __aicore__ inline auto As(const LocalTensor<T>& x) {
    return x.template ReinterpretCast<U>();
}
template <typename T> struct Slots {
    LocalTensor<T> a = Slot<T>(0), b = Slot<T>(1), c = Slot<T>(2), d = Slot<T>(3), e = Slot<T>(4), f = Slot<T>(5),
        g = Slot<T>(6), h = Slot<T>(7), i = Slot<T>(8);
};
template <typename T> __aicore__ __attribute__((noinline)) Slots<T> AllSlots() { return {}; }
"""
KERNEL = """
__global__ __vector__ void bench(__gm__ uint8_t* io, int which) {
    const LocalTensor<uint8_t> all(TPosition::VECCALC, 0, 9 * 8192), tmp = Slot<uint8_t>(9);
    DataCopy(all, Gm(io), 9 * 8192);
    PipeBarrier<PIPE_ALL>();
    switch (which) {
CASES
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(Gm(io), all, 9 * 8192);
}
"""


@dataclass
class Case:
    """`given` and what `wanted` returns have an array for the start of some slots. All other bytes must stay."""

    dtype: object
    call: str
    given: dict
    wanted: Callable
    ulps: int = 0
    only_3510: bool = False


def source(cases, declarations=""):
    statements = [
        f"using T = {C_TYPES[np.dtype(case.dtype)]}; auto [{', '.join(SLOTS)}] = AllSlots<T>(); {case.call}"
        for case in cases
    ]
    return FRAME + declarations + KERNEL.replace("CASES", switch_cases(statements))


def on_both_chips(cases):
    return [case for case in cases if not case.only_3510]


def check(ops, cases):
    for number, case in enumerate(cases):
        before = np.full((len(SLOTS), SLOT_BYTES), 0x55, np.uint8)
        for slot, values in case.given.items():
            before[SLOTS.index(slot), : values.nbytes] = np.ascontiguousarray(values).ravel().view(np.uint8)
        after = before.copy()
        ops.bench[1](after, number)
        what = f"{np.dtype(case.dtype)} {case.call}"
        with np.errstate(all="ignore"):
            results = case.wanted(**case.given)
        for slot, values in results.items():
            index, wanted = SLOTS.index(slot), np.ravel(values)
            found = after[index, : wanted.nbytes].view(wanted.dtype)
            if case.ulps:
                close(found, wanted, case.ulps, f"{slot} of {what}", *case.given.values())
            else:
                same(found, wanted, f"{slot} of {what}", *case.given.values())
            before[index, : wanted.nbytes] = after[index, : wanted.nbytes]
        same(after, before, f"the other bytes of {what}")


def check_on_2201(ops, cases):
    """Under the checker too, which must have nothing to say."""
    with spmd_ascend.Runtime(backend="local", workers=1, check=True, device="ascend910b") as runtime:
        check(ops, cases)
        assert [str(finding) for finding in runtime.findings] == []


def assert_findings(runtime, ops, number, cases, lines):
    """`cases` has for each call None, or the kind and some words of its one finding. That must cite `lines`."""
    call, wanted = list(cases.items())[number]
    earlier = len(runtime.findings)
    try:
        ops[f"k{number}"][1](np.zeros(256, np.float32))
    except spmd_ascend.AclError:
        assert wanted
    found = runtime.findings[earlier:]
    report = "\n".join([call, *map(str, found)])
    assert [finding.kind for finding in found] == ([wanted[0]] if wanted else []), report
    if wanted:
        assert wanted[1] in "".join(map(str, found)) and lines <= cited(found), report


def run_with_queries(program, kernel, queries, folder):
    """`program` is host code that prints two numbers for each query, which must be as given. Returns all its output."""
    (folder / "host.cpp").write_text(program.text)
    (folder / "op.asc").write_text(kernel)
    done = run_files(folder, "op.asc", "host.cpp")
    assert done.status == 0, done.stderr
    printed = program.without_marks(done.stdout)
    found = [tuple(map(int, pair)) for pair in re.findall(r"^(\d+) (\d+)$", printed, re.MULTILINE)]
    assert dict(zip(queries, found, strict=True)) == queries
    return printed
