"""The C API's loads and stores of registers, in each layout and with each way of giving the address."""

import functools

import numpy as np
import pytest
from c_register_cases import DTYPES, MEMORY, Case, between, bits, check, lanes_of, packed, source, zeroed
from claims import on_device

pytestmark = pytest.mark.full

CASES = []
BY_SIZE = {1: "int8_t", 2: "half", 4: "uint32_t", 8: "int64_t"}
# The register as it is in a loop's second iteration.
SECOND = "addr_reg at; for (uint16_t i = 0; i < 2; ++i) at = asc_update_addr_reg_b{}({});"


def add(code, types, model, values=None, element=None):
    """The statement has `p`, which points to the page's memory."""
    element = element or types.split()[0].replace("int4x2_t", "int4b_t")
    CASES.append(Case(f"auto p = (__ubuf__ {element}*)(page + 1024); {code}", types, model, values or {}))


def addressed(name, pattern, type_, model, step=64, is_mask=False, forms="plain offset register update"):
    """`model` takes the offset in bytes. `name` may be a pair: its plain spelling, and the one that updates."""
    plain, updating = name if isinstance(name, tuple) else (name, f"{name}_postupdate")
    size = DTYPES[type_].itemsize
    count = step if is_mask else step // size
    statements = {
        "plain": (f"{plain}({pattern.format('')})", 0, {}),
        "offset": (f"{plain}({pattern.format(f', {count}')})", step, {}),
        "register": (SECOND.format(8, step) + f"{plain}({pattern.format(', at')})", step, {}),
        "update": (f"{updating}({pattern.format(f', {count}')}); moved = p", 0, {"moved": MEMORY.start + step}),
    }
    for code, offset, more in map(statements.get, forms.split()):
        add(code, type_, lambda given, offset=offset, more=more: model(offset, given) | more)


def from_memory(offset, given):
    return given.memory[:, offset:].view(f"u{given.a.itemsize}")


def loaded(layout, offset, given):
    results = layout(from_memory(offset, given), given.a.shape[1])
    results = results if isinstance(results, tuple) else (results,)
    return {name: np.ascontiguousarray(values).view(given.a.dtype) for name, values in zip("de", results, strict=False)}


def padded(zeros):
    return lambda row, n: np.stack([row, *[np.zeros_like(row)] * zeros], 2).reshape(len(row), -1)[:, :n]


def first(row, n):
    return row[:, [0] * n]


def first_block(row, n):
    return np.tile(row[:, : n // 8], 8)


def each_to_a_block(row, n):
    return np.repeat(row[:, :8], n // 8, 1)


def older(stem, version):
    return f"{stem}_v{version}", f"{stem}_postupdate_v{version}"


for name, sizes, layout in [
    ("asc_loadalign", (1, 2, 4, 8), lambda row, n: row[:, :n]),
    ("asc_loadalign_brc_elem", (1, 2, 4), first),
    ("asc_loadalign_brc", (2,), first),
    ("asc_loadalign_brc_datablock", (1, 4), first_block),
    (older("asc_loadalign_brc", 2), (2,), first_block),
    ("asc_loadalign_brc_elem2datablock", (2, 4), each_to_a_block),
    (older("asc_loadalign_brc", 3), (2,), each_to_a_block),
    ("asc_loadalign_upsample", (1, 2), lambda row, n: np.repeat(row, 2, 1)[:, :n]),
    ("asc_loadalign_downsample", (1, 2), lambda row, n: row[:, : 2 * n : 2]),
    ("asc_loadalign_unpack", (1, 2, 4), padded(1)),
    ("asc_loadalign_unpack4", (1,), padded(3)),
    (older("asc_loadalign_unpack", 2), (1,), padded(3)),
    ("asc_loadalign_deintlv", (1, 2, 4), lambda row, n: (row[:, : 2 * n : 2], row[:, 1 : 2 * n : 2])),
]:
    for size in sizes:
        pattern = "d, e, p{}" if "deintlv" in name else "d, p{}"
        step = 3 * size if layout is first else 64
        addressed(name, pattern, BY_SIZE[size], functools.partial(loaded, layout), step)

for type_ in ("int4x2_t", "fp4x2_e2m1_t", "fp4x2_e1m2_t", "hifloat8_t", "fp8_e8m0_t", "fp8_e5m2_t", "uint64_t"):
    addressed("asc_loadalign", "d, p{}", type_, functools.partial(loaded, lambda row, n: row[:, :n]), forms="offset")

for name, layout in {
    "asc_loadalign": lambda row: row[:, :256],
    "asc_loadalign_upsample": lambda row: np.repeat(row[:, :128], 2, 1),
    "asc_loadalign_downsample": lambda row: row[:, :512:2],
}.items():

    def mask_loaded(offset, given, layout=layout):
        return {"r": layout(bits(given.memory[:, offset:]))}

    addressed(name, "r, p{}", "uint32_t", mask_loaded, is_mask=True)


def written(given, offset, values, on=True):
    memory = given.memory.copy()
    target = memory[:, offset:][:, : values[0].nbytes].view(f"u{values.itemsize}")
    np.copyto(target, values.view(target.dtype), where=on)
    return {"memory": memory}


def narrowed(ratio, offset, given):
    size = given.a.itemsize
    return written(given, offset, given.a.view(f"u{size}").astype(f"u{size // ratio}"), lanes_of(given.m, given.a))


def in_turn(offset, given):
    return written(given, offset, np.stack([given.a, given.b], 2).reshape(len(given.a), -1))


for size in (1, 2, 4):
    type_ = BY_SIZE[size]
    addressed("asc_storealign", "p, a{}, m", type_, functools.partial(narrowed, 1))
    addressed("asc_storealign_pack", "p, a{}, m", BY_SIZE[2 * size], functools.partial(narrowed, 2))
    addressed("asc_storealign_1st", "p, a{}", type_, lambda at, given: written(given, at, given.a[:, :1]), 3 * size)
    addressed("asc_storealign_intlv", "p, a, b{}", type_, in_turn, forms="plain offset register")
    for name, step in {"asc_storealign": 1, "asc_storealign_pack": 2}.items():

        def mask_stored(offset, given, step=step):
            return written(given, offset, packed(given.x[:, ::step]))

        addressed(name, "p, x{}", f"uint{8 * size}_t", mask_stored, is_mask=True)
for name in ("asc_storealign_pack_quarter", older("asc_storealign_pack", 2)):
    addressed(name, "p, a{}, m", "float", functools.partial(narrowed, 4))


def blocks_at(start):
    """Of bytes, with a block stride of 3."""
    return 32 * (start + 3 * np.arange(8)).repeat(32) + np.arange(256) % 32


def strided_load(start, given):
    whole = given.memory[:, blocks_at(start)].copy()
    whole[:, 128:] = 0
    return {"d": whole.view(given.a.dtype)}


def strided_store(start, given):
    memory, on = given.memory.copy(), lanes_of(given.m, given.a).repeat(given.a.itemsize, 1)
    memory[:, blocks_at(start)] = np.where(on, given.a.view(np.uint8), memory[:, blocks_at(start)])
    return {"memory": memory}


for type_ in ("uint8_t", "float"):
    for name, operands, model in [
        ("asc_loadalign", "d, p, 3, 2, asc_create_mask_b8(PAT_H)", strided_load),
        ("asc_storealign", "p, a, 3, 2, m", strided_store),
    ]:
        add(f"{name}({operands})", type_, functools.partial(model, 2))
        moved = {"moved": MEMORY.start + 64}
        add(f"{name}_postupdate({operands}); moved = p", type_, lambda given, f=model, m=moved: f(0, given) | m)


def gathered(spacing, given):
    """`spacing` is the bytes in d for each byte of an element in memory."""
    size = given.a.itemsize
    values = np.take_along_axis(from_memory(0, given), given.b.astype(int), 1)
    return {"d": zeroed(given.m, values).astype(f"u{size * spacing}").view(given.d.dtype)}


for types, spacing in {
    "int8_t int16_t uint16_t": 2,
    "uint8_t uint16_t uint16_t": 2,
    "hifloat8_t hifloat8_t uint16_t": 2,
    "half half uint16_t": 1,
    "float float uint32_t": 1,
    "half half uint32_t": 2,
}.items():
    add("asc_gather(d, p, b, m)", types, functools.partial(gathered, spacing), {"b": between(0, 255)})


def gathered_blocks(count, given):
    blocks = np.take_along_axis(given.memory.reshape(-1, 32, 32), given.b[:, :8, None].astype(int) // 32, 1)
    blocks[:, count:] = 0
    return {"d": blocks.reshape(-1, 256).view(given.d.dtype)}


for type_ in ("int4x2_t", "half", "uint64_t"):
    for mask, count in {"": 8, ", asc_create_mask_b32(PAT_ALL)": 8, ", asc_create_mask_b32(PAT_VL3)": 3}.items():
        model = functools.partial(gathered_blocks, count)
        add(f"asc_gather_datablock(d, p, b{mask})", f"{type_} {type_} uint32_t", model, {"b": between(0, 992, 32)})


def distinct(dtype, random, shape):
    return [random.permutation(256)[: shape[1]] for _ in range(shape[0])]


def scattered(given):
    memory, values = given.memory.copy(), given.a[:, :: given.b.itemsize // given.a.itemsize]
    for row, index, own, on in zip(memory, given.b, values, lanes_of(given.m, given.b), strict=True):
        row.view(own.dtype)[index[on]] = own[on]
    return {"memory": memory}


for types in ("int8_t int8_t uint16_t", "bfloat16_t bfloat16_t uint16_t", "float float uint32_t"):
    for code in ("asc_scatter(p, a, b, m)", "asc_scatter(a, p, b, m)"):
        add(code, types, scattered, {"b": distinct})

for size, type_ in BY_SIZE.items():
    n, start = 256 // size, 3 * size
    load, store = "p += 3; vector_load_unalign u;", "p += 3; vector_store_unalign u;"

    def two_loads(given, start=start, moved=None):
        row = given.memory[:, start:][:, :512].copy().view(given.a.dtype)
        return dict(zip("de", np.split(row, 2, 1), strict=True)) | ({"moved": MEMORY.start + moved} if moved else {})

    def two_stores(given, count, start=start, moves=False):
        values = np.concatenate([given.a[:, :count], given.b[:, :count]], 1)
        return written(given, start, values) | ({"moved": MEMORY.start + start + values[0].nbytes} if moves else {})

    add(f"asc_load(d, p + 3); asc_load(e, p + 3 + {n})", type_, two_loads)
    add(f"{load} asc_loadunalign_pre(u, p); asc_loadunalign(d, u, p); asc_loadunalign(e, u, p + {n})", type_, two_loads)
    add(
        f"{load} asc_loadunalign_pre(u, p); asc_loadunalign_postupdate(d, u, p, {n});"
        f"asc_loadunalign_postupdate(e, u, p, {n}); moved = p",
        type_,
        functools.partial(two_loads, moved=start + 512),
    )
    add(
        f"{load} for (uint16_t i = 0; i < 2; ++i) {{ addr_reg at = asc_update_addr_reg_b8(256); d = e;"
        "asc_loadunalign_pre(u, p, at); asc_loadunalign_postupdate(e, u, p, at, 0); }",
        type_,
        two_loads,
    )
    add(f"asc_store(p + 3, a); asc_store(p + 3 + {n}, b)", type_, functools.partial(two_stores, count=n))
    add("asc_store(p + 3, a, 21); asc_store(p + 24, b, 21)", type_, functools.partial(two_stores, count=21))
    add(
        f"{store} asc_storeunalign(p, u, a, 21); asc_storeunalign(p + 21, u, b, 21); asc_storeunalign_post(p, u, 42)",
        type_,
        functools.partial(two_stores, count=21),
    )
    add(
        f"{store} asc_storeunalign_postupdate(p, u, a, 21); asc_storeunalign_postupdate(p, u, b, 21);"
        "asc_storeunalign_post_postupdate(p, u, 0); moved = p",
        type_,
        functools.partial(two_stores, count=21, moves=True),
    )
    add(
        f"{store} for (uint16_t i = 0; i < 2; ++i) {{ addr_reg at = asc_update_addr_reg_b8(256);"
        "asc_storeunalign_postupdate(p, u, a, at); a = b; } asc_storeunalign_post(p, u, asc_update_addr_reg_b8(0))",
        type_,
        functools.partial(two_stores, count=n),
    )


def compacted(given):
    memory = given.memory.copy()
    masks = (lanes_of(mask, given.a) for mask in (given.m, given.x))
    for row, a, b, m, x in zip(memory, given.a, given.b, *masks, strict=True):
        values = np.concatenate([a[m], b[x]])
        row.view(a.dtype)[3:][: len(values)] = values
    return {"memory": memory}


for name, type_ in [
    ("asc_squeeze_with_status", "int8_t"),
    ("asc_squeeze_with_status", "float"),
    ("asc_squeeze_v2", "half"),
]:
    steps = "".join(f"{name}(a, {operands}); asc_storeunalign_postupdate(p, u, a);" for operands in ("a, m", "b, x"))
    add(f"p += 3; vector_store_unalign u; asc_clear_ar_spr(); {steps} asc_storeunalign_post(p, u)", type_, compacted)

for size in (1, 2, 4):

    def mask_rows(given, size=size):
        values = packed(np.concatenate([given.x, given.y, given.m], 1)[:, ::size])
        return written(given, 16, values) | {"moved": MEMORY.start + 16 + 96 // size}

    steps = "".join(f"asc_storeunalign_postupdate(p, u, {mask});" for mask in "xym")
    code = f"p += {16 // size}; vector_store_unalign u; {steps} asc_storeunalign_post(p, u, 0); moved = p"
    add(code, f"uint{8 * size}_t", mask_rows)


@on_device("capi.reg", source(CASES))
def test_loads_and_stores(rt, ops):
    check(rt, ops, CASES)
