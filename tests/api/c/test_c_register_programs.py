"""Programs of the C API's registers: address registers in loops, special registers, faults and the checker's view."""

import itertools

import numpy as np
import pytest
from claims import on_device
from device import same
from programs import cited, kernels, marked

import spmd_ascend

pytestmark = pytest.mark.full

# A program's own globals may come before the header.
INCLUDE = 'enum Own { BF16, F32, U32, INT8, VL, bits, elements };\n#include "c_api/asc_simd.h"\n'
BARRIERS = ["VV_ALL", "VS_ALL", "SV_ALL", "SS_ALL"]
BARRIERS += [f"{a}_{b}" for a, b in itertools.product(["VST", "VLD", "ST", "LD"], repeat=2) if "ST" in a + b]


def program(name, body, before=""):
    """`body` is a VF with 256 defined words at `in`, and `out`, whose first `count` words are the result."""
    return f"""
__simd_vf__ void {name}_vf(__ubuf__ uint32_t* out, __ubuf__ uint32_t* in, uint16_t n) {{
    vector_uint32_t v; vector_bool all = asc_create_mask_b32(PAT_ALL); asc_loadalign(v, in);
    {body}
}}
__global__ __vector__ void {name}(__gm__ uint32_t* data, uint32_t count, uint16_t n) {{
    asc_init();
    __ubuf__ uint32_t in[256], out[256];
    asc_copy_gm2ub_sync(in, data, 1024);
    {before};
    asc_vf_call<{name}_vf>(out, in, n);
    asc_sync();
    asc_copy_ub2gm_align_sync(data, out, 4 * count);
}}
"""


def launch(rt, kernel, count, n=0):
    data, pointer = np.arange(256, dtype=np.uint32), rt.aclrtMalloc(1024)
    rt.aclrtMemcpy(pointer, data)
    kernel[1](pointer, count, n)
    rt.aclrtSynchronizeDevice()
    rt.aclrtMemcpy(data, pointer)
    return data[:count]


RECORD = "asc_loadalign_brc_elem(v, in, at); asc_storealign_1st_postupdate(out, v, 1);"
NEST = """for (uint16_t i = 0; i < 2; ++i) for (uint16_t j = 0; j < n; ++j)
    for (uint16_t k = 0; k < 2; ++k) for (uint16_t l = 0; l < n; ++l)"""
# What makes the register, and the words that it moves for each step of i, j, k and l.
ADDRESSES = {
    "asc_update_addr_reg_b32(5)": (0, 0, 0, 5),
    "asc_update_addr_reg_b16(2, 14)": (0, 0, 7, 1),
    "asc_update_addr_reg_b8(4, 12, 80)": (0, 20, 3, 1),
    "asc_update_addr_reg_b32(1, 4, 16, 64)": (64, 16, 4, 1),
    "asc_create_iter_reg_b8(8)": (0, 0, 0, 2),
    "asc_create_iter_reg_b16(0, 6, 20)": (0, 10, 3, 0),
    "asc_create_iter_reg_b32(64, 16, 4, 1)": (1, 4, 16, 64),
}
LOOPS = "".join(
    program(f"nest{index}", f"{NEST} {{ iter_reg at = {call}; {RECORD} }}") for index, call in enumerate(ADDRESSES)
)
LOOPS += f"""
__simd_callee__ void Row(__ubuf__ uint32_t*& out, __ubuf__ uint32_t* in, uint16_t n) {{
    vector_uint32_t v;
    for (uint16_t l = 0; l < n; ++l) {{ addr_reg at = asc_update_addr_reg_b32(1, 10, 100); {RECORD} }}
}}
__simd_callee__ void Rows(__ubuf__ uint32_t*& out, __ubuf__ uint32_t* in, uint16_t n) {{
    for (uint16_t k = 0; k < 2; ++k) Row(out, in, n);
}}"""
LOOPS += program("callees", "for (uint16_t j = 0; j < 2; ++j) Rows(out, in, n); Row(out, in, n);")
LOOPS += program(
    "between",
    f"""for (uint16_t i = 0; i < n; ++i) {{
        for (uint16_t j = 0; j < 2; ++j) {{ addr_reg at = asc_update_addr_reg_b32(1, 10); {RECORD} }}
        addr_reg at = asc_update_addr_reg_b32(50); {RECORD}
    }}
    addr_reg at = asc_update_addr_reg_b32(9); {RECORD}""",
)


@on_device("capi.reg", INCLUDE + LOOPS)
def test_an_address_register_follows_the_loops_around_it(rt, checked, ops):
    indices = np.array(list(itertools.product(range(2), range(3), range(2), range(3))))
    for runtime in (rt, checked):
        for index, (call, strides) in enumerate(ADDRESSES.items()):
            same(launch(runtime, ops[f"nest{index}"], 36, 3), indices @ strides, call)
        same(launch(runtime, ops.callees, 10, 2), [0, 1, 10, 11, 100, 101, 110, 111, 0, 1])
        same(launch(runtime, ops.between, 10, 3), [0, 1, 0, 10, 11, 50, 20, 21, 100, 0])


SET_MASK = "SetVectorMask<half>(0x8000000000000001, 0xF0F00000000000A5)"
OTHERS = program(
    "special_mask",
    "asc_storealign(out, asc_get_mask_spr_b16()); asc_storealign(out + 8, asc_get_mask_spr_b32());",
    SET_MASK,
)
OTHERS += program(
    "barriers",
    "".join(
        f"asc_storealign(out, v, all); asc_mem_bar(MEM_TYPE({name})); asc_mem_bar(VST_VLD); asc_loadalign(v, out);"
        "asc_add_scalar(v, v, 1, all); asc_mem_bar(VV_ALL);"
        for name in BARRIERS
    ),
)
OTHERS += program(
    "reinterpreted",
    """vector_float f; asc_arange(f, 1); asc_storealign(out, (vector_uint32_t)f, all);
    Reg::Adds(v, v, 7, all); asc_storealign((__ubuf__ uint8_t*)(out + 64), (vector_u8&)v, asc_create_mask_b8(PAT_ALL));
    vector_f16 h; vector_f4e1m2x2 nibbles = (vector_f4e1m2x2)v; h = vector_half(nibbles);
    asc_storealign(out + 128, static_cast<vector_uint32_t>(h), all);""",
)


@on_device("capi.reg", INCLUDE + OTHERS)
def test_special_registers_barriers_and_casts(rt, ops):
    bits = np.unpackbits(np.array([0xF0F00000000000A5, 0x8000000000000001], "u8").view("u1"), bitorder="little")
    found = np.unpackbits(launch(rt, ops.special_mask, 16).view("u1"), bitorder="little")
    same(found, np.concatenate([bits.repeat(2), bits[:64].repeat(4)]))
    same(launch(rt, ops.barriers, 64), np.arange(64) + len(BARRIERS) - 1)
    floats = np.arange(1, 65, dtype=np.float32).view(np.uint32)
    same(launch(rt, ops.reinterpreted, 192), np.concatenate([floats, *[np.arange(7, 71)] * 2]))


FIRST = "asc_create_mask_b32(PAT_VL8)"
# The statement, an `n` with which it is sound, one with which it is not, and what the report must say.
BUGS = {
    "misaligned": ("asc_loadalign(v, in, n);", 8, 3, "asc_loadalign"),
    "no_count": ("asc_store(in + 1, v, n);", 1, 0, "count of asc_store"),
    "long_count": ("asc_store(in + 1, v, n);", 64, 65, "count of asc_store"),
    "part": ("asc_copy(all, v, n); all = asc_create_mask_b32(PAT_ALL);", 31, 32, "part of asc_copy"),
    "shift": ("asc_shiftleft_scalar(v, v, n, all);", 40, 65535, "asc_shiftleft_scalar"),
    "increment": (
        "vector_load_unalign u; addr_reg at; asc_loadunalign_pre(u, in); asc_loadunalign_postupdate(v, u, in, at, n);",
        0,
        1,
        "inc of asc_loadunalign_postupdate",
    ),
    "tail": (
        "vector_store_unalign u; asc_storeunalign(in, u, v, 5); asc_storeunalign_post(in, u, n);",
        5,
        0,
        "asc_storeunalign_post",
    ),
    "overrun": (f"asc_storealign(in + 248, v, n ? all : {FIRST});", 0, 1, "asc_storealign"),
    "wild_index": (
        f"asc_mul_scalar(v, v, 30, all); asc_gather(v, in, v, n ? all : {FIRST});",
        0,
        1,
        "asc_gather",
    ),
}
BUGGY = INCLUDE + "".join(
    program(name, f"{code}  // HERE\nasc_storealign(out, v, all);") for name, (code, *_) in BUGS.items()
)
BUGGY += program(
    "undefined",
    f"""vector_uint32_t unset; vector_uint16_t narrow; asc_loadalign(unset, out + 64);
    asc_select(v, v, unset, n ? {FIRST} : all); asc_uint322uint16(narrow, v, all); asc_uint162uint32(v, narrow, all);
    asc_storealign(out, v, all);""",
)
BUGGY += program(
    "unfenced",
    """vector_uint32_t other; asc_storealign(out, v, all); asc_mem_bar(n ? VLD_VST : VST_VLD);
    asc_loadalign(other, out); asc_storealign(out, other, all);""",
)


def findings_of(rt, kernel, n):
    try:
        launch(rt, kernel, 64, n)
    except spmd_ascend.AclError as error:
        return error.findings
    return []


@pytest.fixture(scope="module")
def buggy():
    return kernels(BUGGY)


@pytest.mark.parametrize("name", BUGS)
def test_a_bug_is_named_by_its_call_and_line(checked, buggy, name):
    _, sound, unsound, words = BUGS[name]
    assert findings_of(checked, buggy[name], sound) == []
    found = findings_of(checked, buggy[name], unsound)
    assert len(found) == 1 and words in str(found[0]), "\n".join(map(str, found))
    assert sorted(marked(BUGGY))[list(BUGS).index(name)] in cited(found)


@pytest.mark.parametrize(("name", "kind"), [("undefined", "uninitialized"), ("unfenced", "pipe-race")])
def test_undefined_lanes_are_followed_through_registers(checked, buggy, name, kind):
    assert findings_of(checked, buggy[name], 0) == []
    assert [finding.kind for finding in findings_of(checked, buggy[name], 1)] == [kind]


def test_types_that_the_manual_does_not_list_are_refused():
    refused = {
        "asc_add(wide, wide, wide, all)": "does not take this element type",
        "asc_half2float(f, f, all)": "the two types that its name says",
        "asc_loadalign(f, in)": "the pointer must be to the element type",
        "asc_gather(v, in, wide, all)": "the index is",
    }
    body = "vector_int64_t wide; vector_float f;\n" + "".join(f"{code};  // HERE\n" for code in refused)
    with pytest.raises(spmd_ascend.CompileError) as caught:
        kernels(INCLUDE + program("k", body))
    assert all(words in str(caught.value) for words in refused.values()), str(caught.value)
    assert marked(INCLUDE + program("k", body)) <= cited(caught.value.findings)


def test_the_older_chip_has_no_registers():
    with pytest.raises(spmd_ascend.CompileError, match="only architecture 3510 has vector registers"):
        kernels(INCLUDE + program("k", ""), device="ascend910b")
