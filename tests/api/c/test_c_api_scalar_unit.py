"""The C API's scalar calls: system values, bit counts, atomics and the data cache."""

import numpy as np
import pytest
import rounding
from c_api import A2, INCLUDE, launch
from claims import on_device
from device import C_TYPES, same, samples, switch_cases

pytestmark = pytest.mark.full

WORD = 2**64 - 1
BITS = {
    "asc_popc(x)": lambda x, _: x.bit_count(),
    "asc_zero_bits_cnt(x)": lambda x, _: 64 - x.bit_count(),
    "asc_clz(x)": lambda x, _: 64 - x.bit_length(),
    "asc_ffs(x)": lambda x, _: f"{x:064b}"[::-1].find("1"),
    "asc_ffz(x)": lambda x, _: f"{x:064b}"[::-1].find("0"),
    "asc_sflbits(x)": lambda x, _: -1 if x in (0, WORD) else 63 - len(f"{x:064b}".lstrip(str(x >> 63))),
    "asc_set_nthbit(x, n)": lambda x, n: x | 1 << n % 64,
    "asc_clear_nthbit(x, n)": lambda x, n: x & ~(1 << n % 64),
}
MODES = ("rn", "rna", "rd", "ru")
SCALARS = f"""{INCLUDE}
__global__ __vector__ void bits(uint64_t* out, uint64_t* in, int count) {{
    for (int i = 0; i < count; ++i) {{
        const uint64_t x = in[i]; const int64_t n = i - 100;
        {"".join(f"*out++ = {call};" for call in BITS)}
    }}
}}
__global__ __vector__ void whole(int32_t* out, float* in, int count) {{
    for (int i = 0; i < count; ++i) {{ {"".join(f"*out++ = asc_float2int32_{mode}(in[i]);" for mode in MODES)} }}
}}"""


def check_bit_counts_and_conversions(ops, rt):
    (values,) = samples(np.uint64, count=400)
    found = np.zeros((values.size, len(BITS)), np.uint64)
    launch(rt, ops.bits[1], found, values, values.size)
    for column, (call, model) in zip(found.T, BITS.items(), strict=True):
        same(column, np.uint64([model(int(x), i - 100) & WORD for i, x in enumerate(values)]), call, values)
    (values,) = samples(np.float32, count=400)
    found = np.zeros((values.size, len(MODES)), np.int32)
    launch(rt, ops.whole[1], found, values, values.size)
    for column, mode in zip(found.T, MODES, strict=True):
        same(column, rounding.to_integer(values, np.int32, mode), mode, values)


INTEGERS, UNSIGNED = ("i4", "u4", "i8", "u8"), ("u4", "u8")
ATOMICS = {
    "add": (np.add, (*INTEGERS, "f4")),
    "sub": (np.subtract, (*INTEGERS, "f4")),
    "max": (np.maximum, (*INTEGERS, "f4")),
    "min": (np.minimum, (*INTEGERS, "f4")),
    "exch": (lambda old, value: value, (*INTEGERS, "f4")),
    "cas": (lambda old, value: np.where(old == 3, value, old), (*INTEGERS, "f4")),
    "and": (np.bitwise_and, INTEGERS),
    "or": (np.bitwise_or, INTEGERS),
    "xor": (np.bitwise_xor, INTEGERS),
    "inc": (lambda old, limit: np.where(old >= limit, 0, old + 1), UNSIGNED),
    "dec": (lambda old, limit: np.where((old == 0) | (old > limit), limit, old - 1), UNSIGNED),
}
UPDATES = [(name, np.dtype(dtype)) for name, (_, dtypes) in ATOMICS.items() for dtype in dtypes]


def update(name, dtype):
    """Leaves the old value in place of the operand."""
    c_type, compared = C_TYPES[dtype], "3, " if name == "cas" else ""
    return f"auto* x = ({c_type}*)values + i; *x = asc_atomic_{name}(({c_type}*)cells + i, {compared}*x)"


ATOMIC_SOURCE = f"""{INCLUDE}
__global__ __vector__ void update(int which, uint8_t* cells, uint8_t* values, int count) {{
    for (int i = 0; i < count; ++i) switch (which) {{
        {switch_cases(update(name, dtype) for name, dtype in UPDATES)}
    }}
}}"""


def check_atomics(ops, rt):
    for which, (name, dtype) in enumerate(UPDATES):
        old, values = samples(dtype, 2, count=16)
        cells, returned = old.copy(), values.copy()
        launch(rt, ops.update[1], which, cells, returned, old.size)
        with np.errstate(all="ignore"):
            # NumPy does not order the two zeros.
            compared = (old != 0) | (values != 0) | (name not in ("max", "min"))
            same(cells[compared], ATOMICS[name][0](old, values)[compared], f"{name} {dtype}")
        same(returned, old, f"what {name} {dtype} returns")


SHARED_NAMES = f"""{INCLUDE}
__simt_vf__ void count(__gm__ int* total, __ubuf__ int* own) {{
    asc_atomic_add(own, 1); asc_atomic_add(total, 1); asc_dcci_single(total);
}}
__global__ __vector__ void both(__gm__ int* totals) {{
    __ubuf__ int own[1];
    own[0] = 0;
    asc_sync();
    asc_vf_call<count>(dim3(40), totals, own);
    asc_sync();
    asc_atomic_add(totals + 16, own[0] + 1);
    asc_dcci_single(totals + 32);
}}
__global__ void threads(int* totals) {{ asc_atomic_add(totals, 1); }}

// The last block to take a ticket reads what all have stored.
__global__ __vector__ void last_sums(__gm__ int* cells) {{
    asc_store_dev(cells + 32 + asc_get_block_idx(), int(asc_get_block_idx()) + 1);
    asc_sync_data_barrier(DSB_DDR);
    if (asc_atomic_add(cells, 1) + 1 != asc_get_block_num()) return;
    asc_dcci_entire_out();
    for (int i = 0; i < asc_get_block_num(); ++i) cells[16] += cells[32 + i];
}}"""


@on_device("capi.scalar_compute capi.sync", SHARED_NAMES)
def test_threads_and_scalar_code_share_names_and_the_checker_tells_them_apart(ops, checked):
    for kernel, wanted in [(ops.both[3], [120, 123]), (ops.threads[3, 5], [15, 0]), (ops.last_sums[6], [6, 21])]:
        cells = np.zeros(48, np.int32)
        launch(checked, kernel, cells)
        same(cells[[0, 16]], wanted)


FLUSHES = {
    "": [0, 0, 1, 2],
    "asc_dcci_single(cells)": [1, 0, 1, 2],
    "asc_dcci_entire_all()": [1, 2, 1, 2],
    "asc_dcci_entire_out()": [1, 2, 1, 2],
    "asc_dcci_entire_atomic()": [1, 2, 1, 2],
    "asc_ub_dcci_single(copy)": [0, 0, 1, 2],
    "asc_sync_data_barrier(DSB_ALL); asc_dci()": [0, 0, 0, 0],
    "asc_datacache_preload((uint64_t*)cells, 0); asc_icache_preload((void*)asc_get_program_counter(), 2)": [0, 0, 1, 2],
}
CACHE = f"""{INCLUDE}
__global__ __vector__ void flush(int which, int* cells, int* seen) {{
    __ubuf__ int copy[32];
    cells[0] = 1 + asc_get_icache_preload_status();
    cells[16] = 2;
    switch (which) {{ {switch_cases(FLUSHES)} }}
    asc_copy_gm2ub_sync(copy, cells, sizeof copy);
    asc_copy_ub2gm(seen, copy, sizeof copy);
}}"""


def check_what_a_copy_sees_of_scalar_stores(ops, rt):
    for which, (statement, wanted) in enumerate(FLUSHES.items()):
        cells, seen = np.zeros((2, 32), np.int32)
        launch(rt, ops.flush[1], which, cells, seen)
        same(np.r_[seen[::16], cells[::16]], wanted, statement)


@on_device("capi.scalar_compute capi.cache_ctrl", SCALARS + "\n" + ATOMIC_SOURCE + "\n" + CACHE)
def test_bit_counts_conversions_atomics_and_the_cache(ops, rt):
    check_bit_counts_and_conversions(ops, rt)
    check_atomics(ops, rt)
    check_what_a_copy_sees_of_scalar_stores(ops, rt)


def asking(own_questions, functions=""):
    """A kernel that asks what both chips answer. A chip's own questions fill out[6], out[8] and out[9]."""
    return f"""{INCLUDE}{functions}
__global__ __vector__ void ask(int64_t* out) {{
    asc_init();
    out += 16 * asc_get_block_idx();
    const int64_t before = asc_get_system_cycle();
    out[0] = asc_get_block_idx(); out[1] = asc_get_block_num();
    out[2] = asc_get_sub_block_id(); out[3] = asc_get_sub_block_num();
    LocalTensor<int> tensor(TPosition::VECCALC, 64, 8);
    tensor.SetValue(1, 77);
    out[4] = *(__ubuf__ int*)asc_get_phy_buf_addr(68);
    const bool counter_moves = asc_get_program_counter() != asc_get_program_counter();
    out[5] = asc_get_system_cycle() >= before && counter_moves;
    uint32_t version;
    asc_get_arch_ver(version);
    out[7] = version;
    {own_questions}
}}"""


SQUEEZE = """
__simd_vf__ void squeeze(__ubuf__ int* to) {
    Reg::RegTensor<int> all, kept; Reg::UnalignRegForStore rest; uint32_t count = 5;
    Reg::MaskReg mask = Reg::UpdateMask<int>(count);
    Reg::Duplicate(all, 1);
    asc_clear_ar_spr();
    Reg::Squeeze<int, Reg::GatherMaskMode::STORE_REG>(kept, all, mask);
    Reg::StoreUnAlign<int, Reg::PostLiteral::POST_MODE_UPDATE>(to, kept, rest);
    Reg::StoreUnAlignPost(to, rest);
}"""
ON_3510 = """
    constexpr int64_t length = asc_get_vf_len();
    out[6] = length;
    asc_vf_call<squeeze>((__ubuf__ int*)asc_get_phy_buf_addr(256));
    out[8] = asc_get_squeeze_status(); out[9] = asc_get_ar_spr();"""
ON_2201 = """
    asc_set_ffts_base_addr(4096);
    out[6] = asc_get_ffts_base_addr();
    asc_store_atomic_config config;
    asc_set_store_atomic_config_v1(4, 0);
    asc_get_store_atomic_config(config);
    out[8] = config.atomic_type; out[9] = config.atomic_op;
    asc_dcci_entire_ub();"""


def check_system_values(ops, runtime, *own):
    found = np.zeros((3, 16), np.int64)
    launch(runtime, ops.ask[3], found)
    same(found[:, :10], [[block, 3, 0, 1, 77, 1, *own] for block in range(3)])


@on_device("capi.sys_var capi.misc", asking(ON_3510, SQUEEZE))
def test_system_values_on_3510(ops, rt):
    check_system_values(ops, rt, 256, 0x3510, 20, 20)


@on_device("capi.sys_var capi.simd_atomic capi.struct capi.cache_ctrl", asking(ON_2201), device=A2)
def test_system_values_on_2201(ops, a2):
    check_system_values(ops, a2, 4096, 0x2201, 4, 0)
