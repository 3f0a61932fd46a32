"""The proof that a test runs the names that it claims must be able to fail."""

import types

import numpy as np
import pytest
from claims import claimed_in, on_device
from device import same

# Each is a way to spell a name without running it. `x[0]` is 0 when the kernel runs.
NOT_RUN = {
    "bcnt0": "if (x[0] == 1) x[2] = bcnt0(x[1]);",
    "bcnt1": "if (x[0] == 0) x[2] = 0; else { x[2] = bcnt1(x[1]); }",
    "sff0": "x[2] = x[0] == 1 ? sff0(x[1]) : 0;",
    "sff1": "x[2] = x[0] == 1 && sff1(x[1]);",
    "sflbits": "switch (x[0]) { case 1: x[2] = sflbits(x[1]); default: x[2] = 0; }",
    "sbitset0": "for (int i = 0; i < x[0]; i = sbitset0(i, 1)) x[2] = 0;",
    "sbitset1": "do { break; x[2] = sbitset1(x[1], 1); } while (false);",
    "AlignUp": "const auto never_called = [&] { x[2] = AlignUp(x[1], 8); };",
    "DivCeil": "if constexpr (false) x[2] = DivCeil(x[1], 8);",
    "CeilDivision": "x[2] = 0 * sizeof(CeilDivision(1, 8));",
    "GetBitCount": "DROPPED(GetBitCount<1>(x[1]));",
    "GetSFFValue": "\n#if 0\nx[2] = GetSFFValue<1>(x[1]);\n#endif\n",
    "ScalarGetSFFValue": "if (x[0] == 0) return; x[2] = ScalarGetSFFValue<1>(x[1]);",
}
UNUSED = {
    "CountLeadingZero": "#define UNUSED_MACRO(x) CountLeadingZero(x)",
    "ScalarCountLeadingZero": "__aicore__ int UnusedFunction(uint64_t x) { return ScalarCountLeadingZero(x); }",
    "ToFloat": "template <typename T> __aicore__ float NeverInstantiated(T x) { return ToFloat(x); }",
    "ToBfloat16": "__global__ __vector__ void unlaunched(__gm__ bfloat16_t* x) { *x = ToBfloat16(1.f); }",
    "Nop": "constexpr auto UNUSED_CONSTANT = sizeof(&Nop<1>);  // used through UNUSED_CONSTANT",
}
SOURCE = "\n".join(
    [
        "#define DROPPED(call)",
        *UNUSED.values(),
        "__global__ __vector__ void k(__gm__ uint64_t* x) {",
        "    if (x[0] == 0) x[1] = clz(x[1]);",
        *NOT_RUN.values(),
        "}",
    ]
)


def launch(ops):
    assert ops.unlaunched  # to take a kernel is not to run it
    x = np.uint64([0, 1, 0])
    ops.k[1](x)
    return x


def launch_and_compare(ops):
    same(launch(ops), [0, 63, 0])


def run_as_a_test(body, only=None):
    on_device("basic.scalar", SOURCE, only)(body)()


def test_a_name_that_ran_counts(rt):
    run_as_a_test(launch_and_compare, only=["clz"])


def test_a_name_that_is_only_spelled_does_not_count(rt):
    with pytest.raises(AssertionError, match="did not run") as caught:
        run_as_a_test(launch_and_compare)
    assert str(caught.value).partition(": ")[2].split() == sorted([*NOT_RUN, *UNUSED])


def compare_and_launch(ops):
    same(1, 1)
    launch(ops)


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (launch, "compared no results"),
        (compare_and_launch, "did not run before a comparison: clz"),
        (lambda ops: same(bool(ops.k), True), r"not launched: \['unlaunched'\]"),
        (lambda ops: pytest.skip("no time"), "must run to its end"),
    ],
    ids=["no comparison", "a comparison too early", "a kernel left out", "a skip"],
)
def test_a_test_that_proves_nothing_fails(rt, body, complaint):
    with pytest.raises(AssertionError, match=complaint):
        run_as_a_test(body, only=["clz"])


def test_only_a_test_that_pytest_will_run_makes_a_claim():
    def claiming():
        return on_device("basic.scalar", SOURCE, only=["clz"])(launch_and_compare)

    skipped_case = pytest.mark.parametrize("case", [pytest.param(1, marks=pytest.mark.skip)])
    assert claimed_in(types.SimpleNamespace(test_it=claiming())) == {("basic.scalar", "clz")}
    for module in (
        {"helper": claiming()},
        {"test_it": pytest.mark.skipif(True, reason="never")(claiming())},
        {"test_it": pytest.mark.xfail(claiming())},
        {"test_it": skipped_case(claiming())},
        {"test_it": claiming(), "pytestmark": pytest.mark.skip},
    ):
        assert claimed_in(types.SimpleNamespace(**module)) == set()
