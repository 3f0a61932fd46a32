"""Generated kernels have the same profile as loops over threads as they do on the reference engine's fibers."""

import dataclasses
import json
import random

import pytest
from programs import HEADERS, kernels, run

from spmd_ascend.compiler import build

pytestmark = pytest.mark.full

# The table has 512 lines, and the dynamic UB leaves the DCache 256. So the hits depend on the order of all accesses.
PRELUDE = """
constexpr unsigned TABLE = 16384, DYNAMIC_UB = 212 * 1024;
struct Triple { unsigned short a, b, c; };
struct Cursor {
    unsigned* base;
    unsigned at;
    __simt_callee__ unsigned next() { return base[(at += 37) % TABLE]; }
};
__simt_callee__ void add_to(unsigned& sum, unsigned value) {
    if (value % 3 == 0) return;
    sum += value;
}
__simt_callee__ unsigned search(const unsigned* table, unsigned from) {
    for (unsigned i = 0; i < 3; ++i) {
        if ((from + i) % 5 == 0) return table[(from + i * 50) % TABLE];
    }
    return asc_activemask();
}
"""

MAIN = """
int main() {
    aclrtSetDevice(0);
    unsigned *table = Device<unsigned>(TABLE + 64), *tickets = Device<unsigned>(256);
    static unsigned values[TABLE + 64];
    for (unsigned i = 0; i < TABLE + 64; ++i) values[i] = i * 2654435761u >> 7;
    aclrtMemcpy(table, sizeof values, values, sizeof values, ACL_MEMCPY_HOST_TO_DEVICE);
    aclrtMemset(tickets, 1024, 0, 1024);
    for (dim3 threads : {dim3(256), dim3(45), dim3(8, 3, 4)}) {
        LAUNCHES
    }
    if (aclrtSynchronizeDevice()) return 1;
    aclrtMemcpy(values, sizeof values, table, sizeof values, ACL_MEMCPY_DEVICE_TO_HOST);
    unsigned digest = 0;
    for (unsigned value : values) digest = digest * 31 + value;
    printf("%u\\n", digest);
}
"""


class Generator:
    """The kernels have races, and tickets decide their addresses, so any change of order shows in the counts."""

    def __init__(self, seed):
        self.random = random.Random(seed)

    def index(self):
        return self.random.choice(["t", "t + u", "t * 33", "a", "b", "a / 64 * 32 + t", "t / 4", "u", "500 - t"])

    def value(self):
        values = ["a", "b", "t", "u", "own[a % 4]", f"table[({self.index()}) % TABLE]", f"ub[({self.index()}) % 1024]"]
        return self.random.choice(values)

    def simple_statement(self):
        in_gm, in_ub = f"table[({self.index()}) % TABLE]", f"ub[({self.index()}) % 1024]"
        place, target = self.random.choice([in_gm, in_ub]), self.random.choice("ab")
        return self.random.choice(
            [
                f"{target} = {target} * 5 + {in_gm};",
                f"{target} += {in_gm} ^ {self.value()};",
                f"{place} = {self.value()} + t;",
                f"{target} += *(volatile unsigned*)&{place};",
                f"{target} += asc_ldcg(&{in_gm});",
                f"{target} += asc_atomic_add(&{self.random.choice([place, 'tickets[a % 256]'])}, 1u);",
                f"asc_atomic_xor({self.value()} & 2 ? &{in_gm} : &{in_ub}, a);",
                f"add_to({self.random.choice([place, target])}, {self.value()});",
                f"{target} += *({self.value()} % 3 ? own + 1 : &{place});",
                f"{target} += *(t / 32 % 2 ? own + 2 : &{place});",
                f"[&] {{ {target} += {place}; }}();",
                f"{target} += cursor.next();",
                f"{target} += search(table, {self.value()});",
                f"{{ const Triple triple = *(Triple*)((char*)&{in_gm} + 2); {target} += triple.c; }}",
                f"__builtin_memcpy(own, &{in_gm}, {self.value()} % 3 * 4);",
                f"{target} += {self.value()} % 2 && {self.value()} % 3 ? {place} : 1;",
                f"{target} += asc_shfl_xor({self.value()}, 1) + asc_ballot(a & 1);",
                f"for (unsigned i = t; i < 300; i += count) {target} += table[i * 41];",
                f"asc_dcci_single(&{in_gm});",
                f"if ({self.value()} % 200 == 0) asc_dcci_entire(table);",
                "asc_threadfence();",
            ]
        )

    def statement(self, depth, together, in_loop):
        choose, number = self.random.choice, self.random.randrange
        if depth == 3 or number(5) > 2 - depth:
            if together and not number(5):
                return "asc_syncthreads();"
            if in_loop and not number(4):
                # A loop that memory can end might be polling, and would stay on fibers.
                return choose([f"if ({self.value()} % 3 == 0) continue;", f"if (t % {number(2, 6)} == 1) break;"])
            return self.simple_statement()
        if not number(6):
            cases = (self.simple_statement() for _ in range(3))
            return "switch ({} % 4) {{\ncase 0: {}\ncase 2: {} break;\ndefault: {}\n}}".format(self.value(), *cases)
        i = f"i{depth}"
        head, is_uniform = choose(
            [
                (f"if (u % {number(2, 4)})", True),
                (f"if ({self.value()} % {number(2, 5)})", False),
                (f"if (t / 32 % 3 == {number(2)})", False),
                (f"for (unsigned {i} = 0; {i} < u % 3 + 1; ++{i})", True),
                (f"for (unsigned {i} = 0, end = b % 4; {i} < end; ++{i})", False),
            ]
        )
        is_loop, stays_together = head.startswith("for"), together and is_uniform
        inside = depth + 1, stays_together, not stays_together and (is_loop or in_loop)
        text = f"{head} {{\n{self.block(*inside)}}}"
        return text if is_loop or number(2) else f"{text} else {{\n{self.block(*inside)}}}"

    def block(self, depth, together, in_loop):
        length = self.random.randrange(1, 4) if depth else 6
        return "".join(self.statement(depth, together, in_loop) + "\n" for _ in range(length))

    def function(self, head, ub):
        return f"""
            {head} {{
                {ub}
                const unsigned t = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
                const unsigned count = blockDim.x * blockDim.y * blockDim.z;
                for (unsigned i = t; i < 1024; i += count) ub[i] = i * i;
                unsigned a = table[t * 61 + blockIdx.x], b = t ^ u, own[4] = {{1, 2, 3, t}};
                Cursor cursor{{table, a}};
                asc_syncthreads();
                {self.block(0, True, False)}
                if (b % 5 == 0) return;
                {self.simple_statement()}
                table[(a + b + own[0] + own[1]) % TABLE] += table[b % TABLE];
            }}"""


def program(seeds):
    """Every third kernel runs its threads as a VF."""
    parameters, texts, launches = "unsigned* table, unsigned* tickets, unsigned u", [], []
    for seed in seeds:
        generator, ub = Generator(seed), "__ubuf__ unsigned ub[1024];"
        if seed % 3 != 2:
            texts.append(generator.function(f"__global__ void k{seed}({parameters})", ub))
            launches.append(f"k{seed}<<<66, threads, DYNAMIC_UB, nullptr>>>(table, tickets, {seed + 7});")
            continue
        texts.append(generator.function(f"__simt_vf__ void vf{seed}({parameters}, __ubuf__ unsigned* ub)", ""))
        call = f"asc_vf_call<vf{seed}>(threads, table, tickets, u, ub);"
        texts.append(f"\n__global__ __vector__ void k{seed}({parameters}, dim3 threads) {{ {ub} {call} {call} }}")
        launches.append(f"k{seed}<<<2, DYNAMIC_UB, nullptr>>>(table, tickets, {seed + 7}, threads);")
    return PRELUDE + "".join(texts) + MAIN.replace("LAUNCHES", "\n".join(launches))


def entries(text):
    """Of the profiled build, by the kernel's name."""
    ops = kernels(text)
    request = dataclasses.replace(ops._request, profiled=True)
    outline = build.Build(ops._sources_for(request)).outline()
    return {kernel.name: kernel.entries[0] for kernel in outline.kernels}


def profile(folder, text, *words):
    done = run(folder, text, "--trace", "trace.json", *words, command="profile")
    assert done.status == 0, done.stderr
    return done.report["profile"], json.loads((folder / "trace.json").read_text()), done.stdout


def test_the_same_profile(tmp_path, pytestconfig):
    text = program(range(pytestconfig.getoption("--generated-kernels")))
    fast, reference = profile(tmp_path, text), profile(tmp_path, text, "-DSPMD_REFERENCE_ENGINE")
    for kernel, expected in zip(fast[0], reference[0], strict=True):
        assert kernel == expected
        assert kernel["totals"]["gm_load"]["dcache_hits"] and kernel["totals"]["branch"]["divergent"]
    assert fast[1:] == reference[1:]
    built = entries(text).values()
    assert all(entry.may_wait for entry in built if entry.lockstep)
    assert sum(entry.may_wait for entry in built) < len(built) / 2


FAILING = """
__global__ void k(int* x, int mistake) {
    x[threadIdx.x] = 1;
    if (mistake == 1) x[threadIdx.x == 70 ? 1l << 36 : 0] = 2;  // out-of-bounds
    if (mistake == 2 && threadIdx.x < 40) asc_syncthreads();  // deadlock
    x[threadIdx.x] += 1;
}

int main(int count, char**) {
    aclrtSetDevice(0);
    k<<<1, 128>>>(Device<int>(128), count);
    return aclrtSynchronizeDevice() != 0;
}"""


@pytest.mark.parametrize(("kind", "arguments"), [("out-of-bounds", []), ("deadlock", ["--", "a"])])
def test_a_launch_that_fails_has_its_line_and_the_same_counts(tmp_path_factory, kind, arguments):
    fast, reference = (
        run(tmp_path_factory.getbasetemp(), FAILING, *words, *arguments, command="profile")
        for words in ([], ["-DSPMD_REFERENCE_ENGINE"])
    )
    (guilty,) = [number for number, line in enumerate((HEADERS + FAILING).splitlines(), 1) if line.endswith(kind)]
    assert guilty in fast.lines_of(kind) == reference.lines_of(kind)
    assert fast.report["profile"] == reference.report["profile"]


def test_what_is_left_to_fibers():
    loads = "".join(f"sum += in[{i}];" for i in range(300))
    through_references = "add(sum, sum);" * 300
    built = entries(f"""
        __simt_callee__ void add(int& sum, const int& value) {{ sum += value; }}
        __global__ void waits(int* in) {{ while (in[0] < in[1]) {{}} }}
        __global__ void many_loads(int* in) {{ int sum = 0; {loads} in[0] = sum; }}
        __global__ void many_locals(int* in) {{ int sum = in[0]; {through_references} in[0] = sum; }}
    """)
    assert {name for name, entry in built.items() if entry.lockstep} == {"waits", "many_loads"}
