"""The compiler's warnings about code that runs here and would not on a chip."""

import functools
import warnings
from pathlib import Path

import numpy as np
import pytest
from programs import HEADERS, ROOT, kernels

import spmd_ascend
from spmd_ascend import lang as ac
from spmd_ascend.compiler.portability import reporting

CASES = Path(__file__).parent / "portability"


def errors_under_strict(build):
    try:
        build()
    except spmd_ascend.CompileError as error:
        assert {(finding.kind, finding.level) for finding in error.findings} == {("portability", "error")}, str(error)
        return error.findings
    return []


def lines_refused(text, **options):
    """Counted from the start of the text."""
    errors = errors_under_strict(lambda: kernels(text, strict=True, **options))
    return [error.locations[0].line - HEADERS.count("\n") for error in errors]


@pytest.mark.parametrize(
    ("name", "device"),
    [("scalar_code.asc", "ascend910b"), pytest.param("vector_code.asc", "ascend950", marks=pytest.mark.full)],
)
def test_the_marked_lines_get_warnings_and_no_others(name, device, monkeypatch):
    monkeypatch.setattr(reporting, "_MAX_FOR_A_CAUSE", 100)
    lines = (CASES / name).read_text().splitlines()
    expected = {number: line.partition("  // WARN ")[2] for number, line in enumerate(lines, 1) if "  // WARN " in line}
    errors = errors_under_strict(lambda: spmd_ascend.compile(CASES / name, device=device, strict=True))
    found = sorted((error.locations[0].line, error.message) for error in errors)
    assert [(line, message) for line, message in found if expected.get(line, "\n") not in message] == []
    assert [line for line, _ in found] == sorted(expected)


@pytest.mark.full
def test_a_flood_is_joined_and_a_comment_silences_only_its_own_line():
    line = "    *out *= 0.1;"
    body = [line, f"{line}  // spmd-ascend: ignore[portability]", *[line] * 8, f"{line}  // spmd-ascend: ignore"]
    text = "\n".join(["__global__ __vector__ void k(__gm__ float* out) {", *body, "}"])
    errors = errors_under_strict(lambda: kernels(text, strict=True))
    lines = [[at.line - HEADERS.count("\n") for at in error.locations] for error in errors]
    assert lines == [[2], [4], [5, 6, 7, 8, 9, 10, 11]]
    assert "likewise at 6 more lines" in str(errors[-1])


@pytest.mark.full
@pytest.mark.parametrize(("argument", "lines"), [("nullptr", [1]), ('"acl.json"', [])])
def test_a_file_for_aclinit_may_have_raised_the_stack(argument, lines):
    text = "__global__ void k(float* x) { float a[512]; *x = a[threadIdx.x] = 1; }\n"
    assert lines_refused(text + f"int main() {{ aclInit({argument}); }}") == lines


@pytest.mark.full
def test_a_function_for_other_files_is_looked_at():
    assert lines_refused("__aicore__ float f(float x) { return x * 0.1; }") == [1]


@pytest.mark.full
def test_a_pointer_to_a_templates_parameter_is_unqualified_if_nothing_could_qualify_it():
    text = """template <typename T> __aicore__ void clear(GM_ADDR x) { T* first = (__gm__ T*)x; *first = 0; }
        __global__ __vector__ void k(GM_ADDR x) { clear<float>(x); }"""
    for source, lines in ((text, [1]), (text.replace("<float>", "<__gm__ float>"), [])):
        errors = errors_under_strict(functools.partial(spmd_ascend.compile, source=source, strict=True))
        assert [error.locations[0].line for error in errors] == lines


@pytest.mark.full
def test_in_cpu_mode_only_functions_that_are_marked_get_warnings():
    text = """__aicore__ inline float marked(float x) { return x * 0.1; }
        inline float unmarked(float x) { return marked(x) * 0.1; }
        __global__ __vector__ void k(__gm__ float* x) { *x = unmarked(*x); }"""
    assert lines_refused(text, defines={"ASCENDC_CPU_DEBUG": 1}) == [1]


@pytest.mark.full
def test_the_examples_get_none():
    examples = sorted((ROOT / "examples").glob("*.asc"))
    assert examples
    for example in examples:
        assert errors_under_strict(functools.partial(spmd_ascend.compile, example, strict=True)) == []


@pytest.mark.full
def test_what_the_translator_chose_gets_no_warning():
    @ac.vector_kernel
    def divide(out: ac.gm[np.float32], n: np.uint32, m: np.int64):
        out[0] = n / 2
        out[1] = out[0] * m

    out = np.zeros(2, np.float32)
    with (
        warnings.catch_warnings(action="error"),
        spmd_ascend.Runtime(device="ascend910b", backend="local", strict=True),
    ):
        divide[1](out, 3, 4)
    assert out.tolist() == [1.5, 6]


@pytest.mark.full
def test_long_chains_of_calls_and_loops_of_pointers_get_no_warning():
    source = """
        template <int n>
        __aicore__ inline int sum(int x) { if constexpr (n == 0) return x; else return n + sum<n - 1>(x); }
        struct Counter { int value; __aicore__ Counter() : value(1) {} };
        __global__ __vector__ void k(__gm__ int* out) { Counter counters[4]; *out = sum<600>(counters[*out].value); }"""
    assert spmd_ascend.compile(source=source, strict=True).k
