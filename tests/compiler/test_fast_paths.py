"""Generated kernels give the same bits as loops over threads as they do on the reference engine's fibers."""

import random

import numpy as np
import pytest
from device import BF16, same
from programs import kernels

import spmd_ascend

pytestmark = pytest.mark.full

REFERENCE = {"SPMD_REFERENCE_ENGINE": 1}
PRELUDE = """
struct Sums {
    unsigned a;
    float b;
};
__simt_callee__ unsigned rotate(unsigned value, unsigned t, unsigned by) {
    __ubuf__ unsigned staged[256];
    staged[t] = value;
    asc_syncthreads();
    value = staged[(t + by) % (blockDim.x * blockDim.y)];
    asc_syncthreads();
    return value;
}
__simt_callee__ unsigned vote(unsigned value, unsigned& also) {
    if (value % 3 == 0) return asc_activemask();
    also += asc_ballot(value & 2);
    return asc_shfl_xor(value, 1) + 1;
}
__simt_callee__ Sums sum(Sums own) { return {asc_reduce_max(own.a), asc_reduce_add(own.b)}; }
"""


class Generator:
    """Barriers come only where the whole block is together. With `diverges` off, so does every other wait."""

    def __init__(self, seed, diverges):
        self.random, self.diverges = random.Random(seed), diverges

    def value(self):
        values = ["a", "b", "t", "own[a % 4]", "in[(a + t) % 256]", "u", "fixed", "unsigned(f)", "s.a"]
        return self.random.choice(values)

    def statement(self, depth, together, in_loop):
        choose, number = self.random.choice, self.random.randrange
        target = choose(["a", "b", "own[b % 4]", "s.a"])
        choices = [
            f"{target} = {self.value()} * {number(3, 99)} + ({self.value()} >> {number(4)});",
            f"f = f * 0.5f + {self.value()} % 100; h = h * half(0.25f) + half(f) / half(3);",
            f"asc_atomic_add(total, {self.value()});",
        ]
        if together or self.diverges:
            choices += [
                f"{target} += asc_shfl_down({self.value()}, {number(5)}) + ({self.value()} & 1 ? a : b);",
                f"f += asc_shfl_up(f, 1, 8) + asc_any({self.value()} % 29 == 0);",
                "s = sum(s); f += s.b; s.b = a % 8;",
            ]
            strided = "for (unsigned i = t; i < 700; i += count) a += in[i % 256] * i;"
            voting = f"{target} ^= vote({self.value()}, own[1]);"
            choices += [strided, voting] if self.diverges else ["", ""]
        if together:
            with_barriers = f"{target} += rotate({self.value()}, t, {choose(['1', 'u', 'b % 7'])});"
            choices += [with_barriers, "u = u * 5 + 1;"] * 2
        elif in_loop:
            choices.append(f"if ({self.value()} % 3 == 0) {choose(['break', 'continue'])};")
        if depth < 3:
            i = f"i{depth}"
            for head, is_uniform, is_loop in (
                (f"if (u % {number(2, 4)})", True, False),
                (f"if ({self.value()} % {number(2, 5)})", False, False),
                (f"if (t / 32 == {number(2)})", False, False),
                (f"for (unsigned {i} = 0, end = u % 3 + 1; {i} < end; ++{i})", True, True),
                (f"for (unsigned {i} = 0, end = b % 4; {i} < end; ++{i})", False, True),
            ):
                choices.append((head, together and is_uniform, is_loop))
        chosen = choose(choices)
        if isinstance(chosen, str):
            return chosen
        head, stays_together, is_loop = chosen
        may_leave = not stays_together and (is_loop or in_loop)
        text = f"{head} {{\n{self.block(depth + 1, stays_together, may_leave)}}}"
        return text if is_loop else f"{text} else {{\n{self.block(depth + 1, stays_together, may_leave)}}}"

    def block(self, depth, together, in_loop):
        length = self.random.randrange(2, 4) if depth else 6
        return "".join(self.statement(depth, together, in_loop) + "\n" for _ in range(length))

    def kernel(self, name):
        some_return = """
                out[0] = a;
                if (b % 5 == 0) return;
                a += asc_activemask();"""
        return f"""
            __global__ void {name}(unsigned* out, const unsigned* in, unsigned* total, unsigned u) {{
                const unsigned t = threadIdx.x + blockDim.x * threadIdx.y, count = blockDim.x * blockDim.y;
                const unsigned fixed = t * 3 + blockIdx.x;
                unsigned a = in[t], b = t ^ u, own[4] = {{1, 2, 3, t}};
                float f = t;
                half h = 1;
                Sums s{{t, 2}};
                out += 4 * (blockIdx.x * count + t);
                b += rotate(a, t, 3);
                {self.block(0, True, False)}
                {some_return if self.diverges else ""}
                out[0] = a;
                out[1] = b + own[0] + own[1] * own[2] + own[3] + s.a;
                out[2] = __float_as_uint(f);
                out[3] = __float_as_uint(h);
            }}"""


@pytest.mark.parametrize("diverges", [False, True], ids=["together", "divergent"])
def test_the_same_bits(rt, diverges, pytestconfig):
    seeds = range(pytestconfig.getoption("--generated-kernels"))
    texts = [Generator(seed, diverges).kernel(f"k{seed}") for seed in seeds]
    fast, reference = (kernels(PRELUDE + "".join(texts), defines=defines) for defines in ({}, REFERENCE))
    data = np.random.default_rng(1).integers(0, 1 << 32, 256, np.uint32)
    for seed, text in zip(seeds, texts, strict=True):
        for threads in (96, 45, (24, 3, 1)):
            results = []
            for ops in (fast, reference):
                out, total = np.zeros(4 * 2 * 96, np.uint32), np.zeros(1, np.uint32)
                getattr(ops, f"k{seed}")[2, threads](out, data, total, seed + 7)
                results.append([*out.tolist(), *total.tolist()])
            assert results[0] == results[1], text
    assert all(entry.lockstep for entry in entries(reference))
    assert [entry.lockstep for entry in entries(fast)] == [entry.may_wait for entry in entries(fast)]
    assert sum(entry.lockstep for entry in entries(fast)) < len(seeds) / 2


def test_the_same_bits_under_any_seed(rt, pytestconfig):
    numbers = range(pytestconfig.getoption("--generated-kernels"))
    texts = [Generator(number, diverges=True).kernel(f"k{number}") for number in numbers]
    ops = kernels(PRELUDE + "".join(texts))
    data = np.random.default_rng(1).integers(0, 1 << 32, 256, np.uint32)

    def bits(number, threads):
        out, total = np.zeros(4 * 5 * 96, np.uint32), np.zeros(1, np.uint32)
        ops[f"k{number}"][5, threads](out, data, total, number + 7)
        return [*out.tolist(), *total.tolist()]

    wanted = {(number, threads): bits(number, threads) for number in numbers for threads in (96, 45, (24, 3, 1))}
    with spmd_ascend.Runtime(backend="local", seed=1) as under_seed:
        for (number, threads), right in [*wanted.items()] * 8:  # each launch draws choices of its own
            assert bits(number, threads) == right, texts[number]
        seeded = [kernel.entries[0] for kernel in ops._program(ops._request.device, under_seed).kernels]
    assert [entry.lockstep for entry in seeded] == [entry.may_wait for entry in seeded]


@pytest.mark.parametrize(("count", "on_fibers"), [(30, False), (400, True)])
def test_many_variables_live_across_a_seeds_pauses(count, on_fibers):
    types = ["uint8_t", "uint16_t", "unsigned", "uint64_t", "float", "double"]
    steps = [f"{types[i % 6]} v{i} = x[(threadIdx.x + {i}) % 64]; y[threadIdx.x] += v{i // 2};" for i in range(count)]
    total = " + ".join(f"v{i}" for i in range(count))
    text = f"__global__ void k(int* x, int* y) {{ {' '.join(steps)} y[threadIdx.x] += {total}; }}"
    x = np.arange(64, dtype=np.int32)
    wanted = sum(np.roll(x, -i) + np.roll(x, -(i // 2)) for i in range(count))
    with spmd_ascend.Runtime(backend="local", seed=1) as under_seed:
        ops = kernels(text)
        for _ in range(8):
            y = np.zeros_like(x)
            ops.k[1, 64](x, y)
            same(y, wanted)
        assert ops._program(ops._request.device, under_seed).kernels[0].entries[0].lockstep == on_fibers


def entries(ops):
    return entries_by_name(ops).values()


def entries_by_name(ops):
    return {kernel.name: kernel.entries[0] for kernel in ops._program(ops._request.device).kernels}


def test_what_is_left_to_the_reference_engine():
    ops = kernels("""
        __global__ void counts_to_a_bound(int* ends) {
            for (int j = ends[0]; j < ends[1]; ++j) ends[2 + threadIdx.x] += j;
        }
        __global__ void waits(int* ends) {
            while (ends[0] < ends[1]) {}
        }
        __global__ void has_a_second_condition(int* ends) {
            for (int j = 0; j < 9 && ends[0]; ++j) {}
            ends[3] = threadIdx.x;
        }
        __global__ void has_a_volatile_bound(int* ends) {
            for (int j = 0; j < *(volatile int*)ends; ++j) ends[3] = threadIdx.x;
        }
        __global__ void changes_its_counter(int* ends) {
            for (int j = 0; j < ends[0]; ++j) j -= threadIdx.x;
        }
        __simt_callee__ int recursive(int n) {
            return n ? recursive(n - 1) + asc_activemask() : 0;
        }
        __global__ void meets_in_recursion(int* ends) {
            ends[threadIdx.x] = recursive(threadIdx.x);
        }
    """)
    assert {name: entry.lockstep for name, entry in entries_by_name(ops).items()} == {
        "counts_to_a_bound": False,
        "waits": True,
        "has_a_second_condition": True,
        "has_a_volatile_bound": True,
        "changes_its_counter": True,
        "meets_in_recursion": True,
    }


STUCK = """
    __simt_callee__ void meet() {
        asc_syncthreads();
    }
    __global__ void k(int* x) {
        if (threadIdx.x >= 90) return;
        if (threadIdx.x < 40) {
            meet();
        }
        x[threadIdx.x] = asc_activemask();
    }"""


def test_a_deadlock_reads_the_same():
    reports = []
    for defines in ({}, REFERENCE):
        with spmd_ascend.Runtime(backend="local", workers=1), pytest.raises(spmd_ascend.AclError) as caught:
            kernels(STUCK, defines=defines).k[1, 96](np.zeros(96, np.int32))
        reports.append(str(caught.value))
    assert reports[0] == reports[1] and "at asc_syncthreads" in reports[0]


def test_bfloat16_keeps_its_sign_from_block_to_block(rt):
    ops = kernels("""
        __global__ void k(const bfloat16_t* x, bfloat16_t* copies, int* signs, const long* wide, int mode) {
            const bfloat16_t value = x[threadIdx.x];
            copies[threadIdx.x] = mode == 2 ? bfloat16_t(wide[threadIdx.x]) : value;
            if (mode == 3) copies[threadIdx.x] = bfloat16_t(-0.3) * -value;
            if (mode == 1) signs[threadIdx.x] = __builtin_bit_cast(uint16_t, value) >> 15;
        }""")
    x, wide = np.array([-1.5, 2, -0.0], BF16), np.array([257, -259, 1 << 40])
    copies, signs = np.zeros_like(x), np.zeros(3, np.int32)
    for mode, wanted in ((1, x), (2, [256, -260, 2**40]), (3, np.array(-0.3, BF16) * -x)):
        ops.k[1, 3](x, copies, signs, wide, mode)
        same(copies, wanted)
    same(signs, [1, 0, 1])


def test_guarded_accesses_with_all_lanes_on_some_or_none(rt):
    ops = kernels("""
        template <typename T> __global__ void k(T* x, T* y, int* on, uint32_t n) {
            const uint32_t i = blockIdx.x * blockDim.x + threadIdx.x;
            if (i < n && on[i]) y[i] += x[i];
        }
        void use() {
            k<float><<<1, 1>>>(0, 0, 0, 0);
            k<int64_t><<<1, 1>>>(0, 0, 0, 0);
            k<half><<<1, 1>>>(0, 0, 0, 0);
        }
    """)
    on = np.concatenate([np.ones(300), np.zeros(100), np.random.default_rng(0).integers(0, 2, 300), np.ones(301)])
    for name, dtype in (("float", np.float32), ("long", np.int64), ("half", np.float16)):
        x, y = np.arange(len(on)).astype(dtype), np.ones(1024, dtype)
        ops[f"k<{name}>"][4, 256](x, y, on.astype(np.int32), len(on))
        same(y, np.append(1 + x * on, np.ones(23)).astype(dtype))
