"""The compiler's builtins that came before the C API, against NumPy."""

import numpy as np
import pytest
from c_api import A2, Cases
from claims import on_device
from device import BF16, C_TYPES, close, same

pytestmark = pytest.mark.full

RANDOM = np.random.default_rng(0)
D, A, B = (RANDOM.integers(1, 40, 64).astype(np.float32) / 4 for _ in range(3))
SIGNED = A - 5
CASES, WANTED = Cases(), {}


def add(statement, regions, wanted):
    """The start of the first region must then be `wanted`."""
    whole = f"set_atomic_none(); set_mask_norm(); set_vector_mask(~0ul, ~0ul); {statement}"
    WANTED[CASES.add(whole)] = regions, np.asarray(wanted)


def as_bits(flags):
    return np.packbits(flags, bitorder="little")


ON_ONE = {"vabs": abs(A), "vexp": np.exp(A), "vln": np.log(A), "vsqrt": np.sqrt(A), "vrsqrt": A**-0.5, "vrec": 1 / A}
for name, wanted in ON_ONE.items():
    add(f"{name}(D(float), A(float), 1, 1, 1, 8, 8)", (D, A), wanted)
add("vrelu(D(float), A(float), 1, 1, 1, 8, 8)", (D, SIGNED), np.maximum(SIGNED, 0))

WITH_SCALAR = {"vadds": SIGNED + 2, "vmuls": SIGNED * 2, "vmaxs": np.maximum(SIGNED, 2), "vmins": np.minimum(SIGNED, 2)}
WITH_SCALAR |= {"vlrelu": np.where(SIGNED < 0, SIGNED * 2, SIGNED), "vaxpy": D + 2 * SIGNED}
for name, wanted in WITH_SCALAR.items():
    add(f"{name}(D(float), A(float), 2.f, 1, 1, 1, 8, 8)", (D, SIGNED), wanted)

ON_TWO = {"vadd": SIGNED + B, "vsub": SIGNED - B, "vmul": SIGNED * B, "vdiv": SIGNED / B}
ON_TWO |= {
    "vmax": np.maximum(SIGNED, B),
    "vmin": np.minimum(SIGNED, B),
    "vmla": SIGNED * B + D,
    "vmadd": SIGNED * D + B,
}
ON_TWO |= {f"{name}relu": np.maximum(ON_TWO[name], 0) for name in ("vadd", "vsub", "vmadd")}
for name, wanted in ON_TWO.items():
    add(f"{name}(D(float), A(float), B(float), 1, 1, 1, 1, 8, 8, 8)", (D, SIGNED, B), wanted)

X, Y = A.view(np.uint16), B.view(np.uint16)
add("vand(D(uint16_t), A(uint16_t), B(uint16_t), 1, 1, 1, 1, 8, 8, 8)", (X, X, Y), X & Y)
add("vor(D(uint16_t), A(uint16_t), B(uint16_t), 1, 1, 1, 1, 8, 8, 8)", (X, X, Y), X | Y)
add("vnot(D(uint16_t), A(uint16_t), 1, 1, 1, 8, 8)", (X, X), ~X)

TILE = np.arange(256, dtype=np.uint16)
add("vtranspose(D(uint16_t), A(uint16_t))", (TILE, TILE), TILE.reshape(16, 16).T.ravel())
add("vbrcb(D(uint16_t), A(uint16_t), 1, 8, 1)", (TILE, TILE), TILE[:8].repeat(16))
add("vector_dup(D(float), 3, 1, 2, 1, 8, 8)", (D,), np.where(np.arange(64) // 8 % 2, D, 3))
add("set_mask_count(); set_vector_mask(0, 5); vector_dup(D(float), 3, 1, 1, 1, 8, 8)", (D,), [*[3] * 5, *D[5:]])
add("set_ctrl(sbitset1(get_ctrl(), 48)); *D(float) = get_ctrl() >> 48 & 1", (D,), [1])
DISTINCT = RANDOM.permutation(32).astype(np.float32)
add("vbitsort(D(float), A(float), B(uint32_t), 1)", (D, DISTINCT, np.zeros(32, np.uint32)), [31, 0, 30, 0])

add("vcadd(D(float), A(float), 1, 1, 1, 8)", (D, A), [A.sum(), D[1]])
add("vcadd(D(float), A(float), 1, 1, 1, 8, false)", (D, A), [A.sum()])
add("vcmax(D(float), A(float), 1, 1, 1, 8, Order_t::ONLY_VALUE)", (D, A), [A.max(), D[1]])
add("vcmin(D(float), A(float), 1, 1, 1, 8, ONLY_INDEX)", (D.view(np.uint32), A), [A.argmin()])
for name, reduce in (("vcgadd", np.sum), ("vcgmax", np.max), ("vcgmin", np.min)):
    add(f"{name}(D(float), A(float), 1, 1, 1, 8)", (D, A), reduce(A.reshape(8, 8), axis=1))
add("vcpadd(D(float), A(float), 1, 1, 1, 8)", (D, A), A[::2] + A[1::2])

BYTES, NEAR = np.zeros(64, np.uint8), np.where(np.arange(64) % 3, B, A)
for mode in ("eq", "ne", "lt", "le", "gt", "ge"):
    compare = getattr(A, f"__{mode}__")
    add(f"vcmpv_{mode}(D(uint8_t), A(float), B(float), 1, 1, 1, 1, 8, 8, 8)", (BYTES, A, NEAR), as_bits(compare(NEAR)))
    add(f"vcmpvs_{mode}(D(uint8_t), A(float), {A[0]}f, 1, 1, 1, 8, 8)", (BYTES, A), as_bits(compare(A[0])))
    statement = f"vcmp_{mode}(A(float), B(float), 1, 1, 1, 1, 8, 8, 8); get_cmpmask(D(uint8_t))"
    add(statement, (BYTES, A, NEAR), as_bits(compare(NEAR)))
SELECTED = np.where(np.unpackbits(D.view(np.uint8)[:8], bitorder="little"), A, B)
add("set_cmpmask(D(float)); vsel(D(float), A(float), B(float), 1, 1, 1, 1, 8, 8, 8)", (D, A, B), SELECTED)

GAPPED = np.concatenate([A[:8], A[16:24]])
add("copy_ubuf_to_ubuf(D(float), A(float), 0, 2, 1, 1, 0)", (D, A), GAPPED)
THROUGH_GM = (
    "copy_ubuf_to_gm{0}(G(float), A(float), 0, {1}); asc_sync(); copy_gm_to_ubuf{0}(D(float), G(float), 0, {2})"
)
add(THROUGH_GM.format("", "2, 1, 1, 0", "1, 2, 0, 0"), (D, A), GAPPED)
for bits in (8, 16, 32):
    add(THROUGH_GM.format(f"_align_b{bits}", "2, 8, 0, 0, 1, 0", "1, 16, 0, 0, 0, 0"), (D, A), A[[0, 1, 16, 17]])

TYPES = {"f16": np.float16, "f32": np.float32, "bf16": BF16, "s8": np.int8, "u8": np.uint8}
TYPES |= {"s16": np.int16, "s32": np.int32, "s64": np.int64}
ROUNDINGS = {"r": np.rint, "a": lambda x: np.trunc(x + np.copysign(0.5, x)), "f": np.floor, "c": np.ceil, "z": np.trunc}
PLAIN = "bf16:f32 f16:f32 s8:f16 u8:f16 s16:f32 s32:s16 s32:s64 s64:s32 f32:f16 f16:s8 f16:u8 s16:f16 s32:f32 f32:f16:o"
ROUNDED = (
    "bf16:s32 f32:bf16 f32:f32 f32:s16 f32:s32 f32:s64 f16:s16 f16:s32 s64:f32 f32:f16 f16:s8 f16:u8 s16:f16 s32:f32"
)
for cast in [*PLAIN.split(), *(f"{pair}:{letter}" for pair in ROUNDED.split() for letter in ROUNDINGS)]:
    source, target, letter = [*cast.split(":"), ""][:3]
    values = (A if "u8" in cast else SIGNED)[:32].astype(TYPES[source])
    is_to_whole = target[0] in "su" or source == target
    wanted = ROUNDINGS[letter or "r"](values.astype(float)) if is_to_whole else values
    to, from_ = C_TYPES[np.dtype(TYPES[target])], C_TYPES[np.dtype(TYPES[source])]
    statement = f"set_vector_mask(0, ~0u); vconv_{source}2{target}{letter}(D({to}), A({from_}), 1, 1, 1, 8, 8)"
    add(statement, (np.zeros(32, TYPES[target]), values), wanted)


@on_device("capi.older", CASES.source(), device=A2)
def test_values(a2, ops):
    for statement, (regions, wanted) in WANTED.items():
        found, *_ = CASES.run(ops, a2, statement, regions, gm=np.zeros(64, np.float32))
        if found.dtype == np.float32:
            close(found[: wanted.size], wanted, 2, statement)
        else:
            same(found[: wanted.size] + 0, wanted + 0, statement)
