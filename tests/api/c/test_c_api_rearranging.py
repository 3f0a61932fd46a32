"""The C API's reductions, gathers, transposes and sorts."""

import numpy as np
import pytest
from c_api import A2, REGION, Cases, noise
from claims import on_device
from device import same

import spmd_ascend

pytestmark = pytest.mark.full

FAMILY = "capi.vector_compute"
FLOATS = {"half": np.dtype(np.float16), "float": np.dtype(np.float32)}
MASK = 0xF0E1D2C3B4A59687
ORDERS = ("value_index", "index_value", "only_value", "only_index")


def small_numbers(dtype, seed=0):
    """Whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(1, 16, REGION // dtype.itemsize).astype(dtype)


def reduction(name, kind, counted):
    if counted:
        call = f"asc_{name}_sync(D({kind}), A({kind}), 300)"
    else:
        mask = MASK if kind == "half" else 0
        call = f"asc_set_vector_mask({mask}u, {MASK}u); asc_{name}(D({kind}), A({kind}), 3, 2, 2, 17); asc_sync()"
    if name.startswith("repeat") and "sum" not in name:
        call += f"; {kind} best; uint32_t at; asc_get_reduce_{name.split('_')[2]}_cnt(best, at); p[0] = best; p[1] = at"
    return call


NAMES = ["pair_reduce_sum", "repeat_reduce_sum", *(f"datablock_reduce_{how}" for how in ("sum", "max", "min"))]
NAMES += [f"repeat_reduce_{how}_{order}" for how in ("max", "min") for order in ORDERS]
KINDS = [(name, kind, (i + j) % 2 == 0) for i, name in enumerate(NAMES) for j, kind in enumerate(FLOATS)]
CASES = Cases(reduction(*kind) for kind in KINDS)
REDUCING = list(CASES.statements)
BY_OFFSET = {
    (size, counted): CASES.add(
        f"asc_gather_sync(D({kind}), A({kind}), B(uint32_t), 150)"
        if counted
        else f"asc_set_vector_mask(0, {MASK}u); asc_gather(D({kind}), A({kind}), B(uint32_t), 9, 3)"
    )
    for kind, size in [("bfloat16_t", 2), ("float", 4)]
    for counted in (True, False)
}
BY_BLOCK = [
    CASES.add(f"asc_gather_datablock{ending}(D({kind}), A({kind}), B(uint32_t), 17, 2, 3)")
    for kind, ending in [("uint16_t", ""), ("uint32_t", "_sync")]
]
KEPT = "; p[1] = asc_get_rsvd_count()"
BY_BITS = {
    size: [
        CASES.add(f"asc_reduce_sync(D({kind}), A({kind}), B({kind}), 300){KEPT}"),
        CASES.add(f"asc_reduce(D({kind}), A({kind}), B({kind}), 3, 2, p[0], 17, 1); asc_sync(){KEPT}"),
    ]
    for kind, size in [("uint16_t", 2), ("uint32_t", 4)]
}


@on_device(FAMILY, CASES.source(), only=REDUCING, device=A2)
def test_reductions(ops, a2):
    for name, kind, counted in KINDS:
        dtype, (unit, _, how, *order) = FLOATS[kind], name.split("_")
        wanted, source = noise(dtype, 1), small_numbers(dtype)
        found, _, numbers = CASES.run(ops, a2, reduction(name, kind, counted), [wanted, source])
        block, lanes = 32 // dtype.itemsize, 256 // dtype.itemsize
        lane = np.arange(lanes)
        if counted:
            places = np.arange(-(-300 // lanes) * lanes).reshape(-1, lanes)
            on = places < 300
        else:
            places = (np.arange(3)[:, None] * 17 + lane // block * 2) * block + lane % block
            on = np.tile([MASK >> int(bit) % 64 & 1 for bit in lane], (3, 1)) == 1
        values = np.ma.array(source[places].astype(float), mask=~on)
        groups = values.reshape(len(values), -1, {"pair": 2, "datablock": block, "repeat": lanes}[unit])
        for repeat, group in enumerate(groups):
            start, results = repeat * (1 if counted else 2), getattr(group, how)(axis=1)
            if not order:
                target = wanted[start * len(group) :][: len(group)]
                target[~np.ma.getmaskarray(results)] = results.compressed()
                continue
            value = results.data.astype(dtype).tobytes()
            index = np.array(
                getattr(group, f"arg{how}")(), "u4" if order == ["only", "index"] else f"u{dtype.itemsize}"
            )
            record = b"".join({"value": value, "index": index.tobytes(), "only": b""}[word] for word in order)
            wanted.view(np.uint8)[start * len(record) :][: len(record)] = list(record)
        same(found.view(np.uint8), wanted.view(np.uint8), f"{name} {kind} {counted}")
        if order:
            same(numbers[:2], [getattr(values, how)(), getattr(values, f"arg{how}")()], f"the register of {name}")


@on_device(FAMILY, CASES.source(), only=CASES.statements[len(REDUCING) :], device=A2)
def test_gathers(ops, a2):
    for (size, counted), statement in BY_OFFSET.items():
        wanted, source = noise(f"u{size}", 0), noise(f"u{size}", 1)
        picks = noise(np.uint32, 2) % source.size
        found = CASES.run(ops, a2, statement, [wanted, source, picks * size])[0]
        if counted:
            wanted[:150] = source[picks[:150]]
        else:
            repeat, lane = np.arange(3)[:, None], np.flatnonzero([MASK >> bit & 1 for bit in range(64)])
            wanted[repeat * 9 * 32 // size + lane] = source[picks[repeat * 256 // size + lane]]
        same(found, wanted, statement)
    for statement in BY_BLOCK:
        wanted, source, picks = noise(np.uint8, 0), noise(np.uint8, 1), noise(np.uint32, 2) % (REGION // 32)
        found = CASES.run(ops, a2, statement, [wanted, source, picks * 32])[0]
        blocks = np.arange(3)[:, None] * 17 + np.arange(8) * 2
        wanted.reshape(-1, 32)[blocks.ravel()] = source.reshape(-1, 32)[picks[:24]]
        same(found, wanted, statement)
    for size, (counted, repeated) in BY_BITS.items():
        before, source, pattern = noise(f"u{size}", 0), noise(f"u{size}", 1), noise(np.uint8, 2)
        bits, lane, block = np.unpackbits(pattern, bitorder="little") == 1, np.arange(256 // size), 32 // size
        rows = source[(np.arange(3)[:, None] * 17 + lane // block * 2) * block + lane % block]
        fixed = [rows[:, first::step] for step in (2, 4, 1) for first in range(step)]
        for statement, mode, kept in [
            (counted, 0, source[:300][bits[:300]]),
            (repeated, 0, rows[bits[np.arange(3)[:, None] * 256 + lane]]),
            *((repeated, mode, picked.ravel()) for mode, picked in enumerate(fixed, 1)),
        ]:
            found, _, numbers = CASES.run(ops, a2, statement, [before, source, pattern], [mode])
            same(found, np.r_[kept, before[kept.size :]], f"{statement} {mode}")
            same(numbers[1], kept.size)


SQUARES = [f"asc_transpose{ending}(D(int16_t), A(int16_t))" for ending in ("", "_sync")]


def by_lists(kind, size, ending):
    """Bytes take two more flags, for the halves of the blocks."""
    halves = ", p[1], p[2]" if size == 1 else ""
    return f"""__ubuf__ {kind} *to[16], *from[16];
        for (int i = 0; i < 16; ++i) to[i] = ({kind}*)(ub + 32 * (15 - i)), from[i] = ({kind}*)(A(char) + 96 * i);
        asc_set_va_reg(VA4, to); asc_set_va_reg(VA5, to + 8); asc_set_va_reg(VA0, from); asc_set_va_reg(VA1, from + 8);
        asc_transto5hd_b{8 * size}{ending}(VA4, VA0, p[0], 20, 1{halves})"""


LISTED = [
    (size, by_lists(kind, size, ending))
    for kind, size in [("int8_t", 1), ("half", 2), ("float", 4)]
    for ending in ("", "_sync")
]
ENDINGS = {"half": "", "float": "_sync"}
SORTS = {kind: f"asc_bitsort{ending}(D({kind}), A({kind}), B(uint32_t), 3)" for kind, ending in ENDINGS.items()}


def merge(kind, has_counts):
    """Only the 2201 says how many it took from each queue."""
    statement = f"""__ubuf__ {kind}* queues[ASC_C_API_MRGSORT_ELEMENT_LEN];
        for (int i = 0; i < 4; ++i) queues[i] = ({kind}*)(A(uint64_t) + 12 * i);
        asc_mrgsort4{ENDINGS[kind]}(D({kind}), queues, p[0], p[1], p[2], p[3], p[4], p[5], p[6]); asc_sync()"""
    if has_counts:
        statement += "; uint16_t taken[4]; asc_get_vms4_sr(taken); for (int i = 0; i < 4; ++i) p[i] = taken[i]"
    return statement


def ordering(has_counts):
    merges = [merge(kind, has_counts) for kind in FLOATS]
    return Cases([*SQUARES, *(statement for _, statement in LISTED), *SORTS.values(), *merges])


ON_2201, ON_3510 = ordering(has_counts=True), ordering(has_counts=False)


def check_transposes(run):
    before, source = noise(np.int16, 0), noise(np.int16, 1)
    for statement in SQUARES:
        same(run(statement, [before, source])[0], np.r_[source[:256].reshape(16, 16).T.ravel(), before[256:]])
    for size, statement in LISTED:
        # A single repeat starts one stride in.
        for repeats, steps, high_target, high_source in [(3, range(3), 0, 1), (1, [1], 1, 0)]:
            wanted, source = noise(f"u{size}", 0), noise(f"u{size}", 1)
            found = run(statement, [wanted, source], [repeats, high_target, high_source])[0]
            to, blocks = wanted.reshape(-1, 32 // size), source.reshape(-1, 32 // size)
            for step in steps:
                rows, targets = blocks[3 * np.arange(16) + step], 15 - np.arange(16) + 20 * step
                if size == 1:
                    to[targets, 16 * high_target : 16 * high_target + 16] = rows[:, 16 * high_source :][:, :16].T
                else:
                    to[targets] = rows.T.reshape(16, -1)
            same(found, wanted, statement)


def check_sorts(run, has_counts):
    for kind, dtype in FLOATS.items():
        record = np.dtype({"names": ["score", "index"], "formats": [dtype, "u4"], "offsets": [0, 4], "itemsize": 8})
        scores, indices = np.random.default_rng(0).permutation(96).astype(dtype) - 40, noise(np.uint32, 1, 96)
        found = run(SORTS[kind], [np.zeros(1, record), scores, indices])[0][:96]
        order = (np.argsort(-scores.reshape(3, 32)) + np.arange(0, 96, 32)[:, None]).ravel()
        same(found["score"], scores[order])
        same(found["index"], indices[order])

        queues = np.zeros((8, 12), record)
        queues["score"], queues["index"] = -np.sort(-scores.reshape(8, 12)), indices.reshape(8, 12)
        for repeats, lengths, suspends, valid in [
            (2, [12] * 4, False, 15),
            (1, [5, 12, 7, 3], False, 7),
            (1, [9, 12, 4, 11], True, 15),
        ]:
            given = [np.zeros(1, record), queues.ravel()]
            found, _, numbers = run(merge(kind, has_counts), given, [repeats, *lengths, suspends, valid])
            wanted = []
            for group in queues.reshape(2, 4, 12)[:repeats]:
                used = [queue[:length] for queue, length in zip(group[: valid.bit_count()], lengths, strict=False)]
                least = max(queue["score"][-1] for queue in used) if suspends else -np.inf
                taken = [queue[queue["score"] >= least].tolist() for queue in used]
                wanted += sorted((entry for queue in taken for entry in queue), reverse=True)
            same(found[: len(wanted) + 1].tolist(), [*wanted, (0, 0)], f"{kind} {lengths}")
            if suspends and has_counts:
                same(numbers[:4], list(map(len, taken)))
        with pytest.raises(spmd_ascend.AclError, match="with several repeats, valid_bit of asc_mrgsort4"):
            run(merge(kind, has_counts), given, [2, 12, 12, 12, 12, False, 7])


@on_device(FAMILY, ON_2201.source(), device=A2)
def test_transposes_and_sorts_on_2201(ops, a2):
    check_transposes(lambda *given: ON_2201.run(ops, a2, *given))
    check_sorts(lambda *given: ON_2201.run(ops, a2, *given), has_counts=True)


@on_device(FAMILY, ON_3510.source())
def test_transposes_and_sorts_on_3510(ops, rt):
    check_transposes(lambda *given: ON_3510.run(ops, rt, *given))
    check_sorts(lambda *given: ON_3510.run(ops, rt, *given), has_counts=False)
