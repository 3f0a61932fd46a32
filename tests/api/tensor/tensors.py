"""What the tests of tensor operations share: a kernel that works on an image of UB, and the manual's addressing."""

import re
from types import SimpleNamespace

import ml_dtypes
import numpy as np
from device import BF16, C_TYPES, switch_cases

import spmd_ascend

NEW, OLD = "ascend950", "ascend910b"
REGION, NAMES = 8192, "deabc"
SCALAR_FIRST = "static constexpr BinaryConfig FIRST{0};"
S8, U8, S16, U16, S32, U32, S64, U64, F16, F32, F64 = map(np.dtype, "bBhHiIlLefd")
E4M3, E5M2 = np.dtype(ml_dtypes.float8_e4m3fn), np.dtype(ml_dtypes.float8_e5m2)
SPELLED = C_TYPES | {F64: "double", E4M3: "fp8_e4m3fn_t", E5M2: "fp8_e5m2_t"}

# The types that NumPy lacks are given by name, and are arrays of their parts or of their bytes.
STORED = {"complex32": F16, "complex64": F32} | dict.fromkeys(
    ["int4b_t", "fp4x2_e2m1_t", "fp4x2_e1m2_t", "hifloat8_t"], U8
)


def runtime(device=NEW, **options):
    return spmd_ascend.Runtime(backend="local", workers=1, timeout=60, device=device, **options)


def _with_its_tensors(statement, types):
    """Declares only those that it uses, which compiles faster."""
    c_types = {name: SPELLED.get(dtype, dtype) for name, dtype in types.items()}
    words = re.findall(r"\w+", statement)
    tensors = [
        f"auto {name} = at[{index}].ReinterpretCast<{c_types[name]}>();"
        for index, name in enumerate(NAMES)
        if name in words
    ]
    return " ".join([f"using T = {c_types['T']};", *tensors, statement])


class Cases:
    """One kernel, with a case for each statement.

    A statement sees the results d and e and the sources a, b and c, which are tensors of `T` unless it gives them
    other types; and numbers as p[i], which it may change.
    """

    def __init__(self):
        self.all = []
        self._part_start = 0

    def add(self, statement, T, **types):
        self.all.append((statement, dict.fromkeys([*NAMES, "T"], T) | types))
        return len(self.all) - 1

    def end_part(self):
        """The statements that were added since the last part, for a test that runs `only` those."""
        part, self._part_start = self.all[self._part_start :], len(self.all)
        return [statement for statement, _ in part]

    def source(self):
        cases = switch_cases(_with_its_tensors(statement, types) for statement, types in self.all)
        return f"""
        using RM = RoundMode;
        __global__ __vector__ void on_ub(int which, __gm__ uint8_t* image, __gm__ uint64_t* numbers) {{
            InitSocState();
            LocalMemAllocator<> ub;
            LocalTensor<uint8_t> at[5];
            uint64_t p[16];
            for (int i = 0; i < 16; ++i) p[i] = numbers[i];
            for (int i = 0; i < 5; ++i) at[i] = ub.Alloc<uint8_t>({REGION});
            for (int i = 0; i < 5; ++i) DataCopy(at[i], Gm(image + i * {REGION}), {REGION});
            PipeBarrier<PIPE_ALL>();
            switch (which) {{ {cases} }}
            PipeBarrier<PIPE_ALL>();
            SetMaskNorm();
            ResetMask();
            for (int i = 0; i < 5; ++i) DataCopy(Gm(image + i * {REGION}), at[i], {REGION});
            for (int i = 0; i < 16; ++i) numbers[i] = p[i];
        }}"""

    def run(self, ops, case, p=(), **given):
        """Regions are zeros beyond what is given, and the results start as 77s. `old` has them as they were."""
        statement, types = self.all[case]
        image = np.zeros((len(NAMES), REGION), np.uint8)
        image[:2] = 77
        for name, values in given.items():
            image[NAMES.index(name), : values.nbytes] = np.ascontiguousarray(values).view(np.uint8).ravel()

        def typed(rows):
            return {name: row.view(STORED.get(types[name], types[name])) for name, row in zip(NAMES, rows, strict=True)}

        old, numbers = image.copy(), np.array([*map(int, p), *[0] * (16 - len(p))], np.uint64)
        ops.on_ub[1](case, image, numbers)
        assert (image[2:] == old[2:]).all(), f"{statement} changed a source"
        what = f"{statement} {[str(dtype) for dtype in types.values()]} {list(p)}"
        return SimpleNamespace(**typed(image), p=numbers, old=SimpleNamespace(**typed(old)), what=what)


def after(old, values, at=None):
    """A region once `values` are written at these indices, or at its start."""
    result = old.copy()
    with np.errstate(all="ignore"):
        result[np.arange(np.size(values)) if at is None else at] = np.ravel(values) if at is None else values
    return result


def places(size, lanes, repeats, block_stride=1, repeat_stride=8):
    """The index of each lane of each repeat, for elements of this size."""
    repeat, lane = np.ogrid[:repeats, :lanes]
    per_block = 32 // size
    return (repeat * repeat_stride + lane // per_block * block_stride) * per_block + lane % per_block


def words(on):
    """A mask's two words."""
    return np.packbits(np.pad(on, (0, 128 - len(on))), bitorder="little").view(np.uint64).tolist()


def ordinary(dtype, seed, count=None):
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    count = count or REGION // dtype.itemsize
    if dtype in (F16, BF16, F32, F64):
        return (random.standard_normal(count) * 8).astype(dtype)
    return np.frombuffer(random.bytes(count * dtype.itemsize), dtype)
