"""A float that does not fit an integer gives the same whether or not it is a constant."""

import itertools

import numpy as np
from programs import kernels, run

VALUES = {"3e10f": 3e10, "-3e10f": -3e10, "1e30f": 1e30, "-1.0f": -1, "300.5f": 300, "-INFINITY": -1e99, "NAN": 0}
SOURCES = ("float", "double", "long double")
TARGETS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")


def saturated(value, target):
    limits = np.iinfo(target if np.dtype(target).itemsize >= 4 else np.int32)
    return np.array(min(max(int(value), limits.min), limits.max), limits.dtype).astype(target).astype(np.int64)


def test_constants_saturate(rt):
    cases = list(itertools.product(VALUES, SOURCES, TARGETS))
    casts = [f"({target}_t)({source}){value}" for value, source, target in cases]
    wanted = [saturated(np.float32(np.clip(VALUES[value], -1e38, 1e38)), target) for value, _, target in cases]
    casts += [
        "(int)(half)INFINITY",
        "(int)(bfloat16_t)-3e10f",
        "(int)BIG > 0 ? 1 : 2",
        "narrowed<int>()",
        "Limits().top",
    ]
    wanted += [2**31 - 1, -(2**31), 1, 2**31 - 1, 2**31 - 1]
    body = "".join(f"out[{index}] = {cast};\n" for index, cast in enumerate(casts))
    ops = kernels(f"""#include <cmath>
        constexpr float BIG = 3e10f;
        struct Limits {{ int top = BIG; }};
        template <typename T> constexpr T narrowed() {{ return BIG; }}
        __global__ __vector__ void scalar(__gm__ int64_t* out) {{ {body} }}
        __global__ __launch_bounds__(1) void thread(int64_t* out) {{ {body} }}""")
    for launch in (ops.scalar[1], ops.thread[1, 1]):
        out = np.full(len(casts), 55, np.int64)
        launch(out)
        assert dict(zip(casts, out.tolist(), strict=True)) == dict(zip(casts, map(int, wanted), strict=True))


def test_host_code_keeps_the_casts_of_its_processor(tmp_path):
    text = 'int main() { volatile float x = -1; printf("%d", (uint32_t)x == UINT32_MAX); }'
    assert run(tmp_path, text).stdout == "1"
