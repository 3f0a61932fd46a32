import pytest
from hypothesis import given
from hypothesis import strategies as st

from spmd_ascend.compiler.frontend.rewrite import rewrite


def line_of(word, text):
    _, marker, after = text.partition(word)[0].rpartition('# 30 "a.h"\n')
    return bool(marker), after.count("\n")


def launch(callee, parts, arguments):
    return f"(::spmd::configure({parts}), {callee}({arguments}), SPMD_LAUNCHED)"


@pytest.mark.parametrize(
    "callee",
    [
        "k",
        "ns::inner::k",
        "::k",
        "k<float, 3>",
        "k<A<B<int>>, (N > 2), M << 1>",
        "Outer<int>::template k<2>",
        "table[i + 1]",
        "(*pointer)",
        "ops->first.k",
        "NAME(add)",
        "name##_kernel",
        "核函数",
    ],
)
@pytest.mark.parametrize("before", ["", "if (a < b) ", "else ", "x = 1; ", "#define GO ", "case 3: ", "return "])
def test_the_whole_callee_moves(before, callee):
    text = f"{before}{callee}<<<n >> 1, 0, s>>>(f(1, 2), {{3}});"
    assert rewrite(text) == f"{before}{launch(callee, 'n >> 1, 0, s', 'f(1, 2), {3}')};"


@pytest.mark.parametrize("parts", ["dim3(a > b), 2", "1, size<T>", "1, (x >> 1) >> 2", "{1, 2}, 3"])
def test_angle_brackets_within_the_parts(parts):
    assert rewrite(f"k<<<{parts}>>>();") == launch("k", parts, "") + ";"


@pytest.mark.parametrize(
    "text",
    [
        '"k<<<1, 2>>>(3)"',
        '"\\" k<<<1, 2>>>(3)"',
        '# 1 "k<<<1, 2>>>(3)"',
        'R"x(")" k<<<1, 2>>>(3))x"',
        "friend S& operator<<<A<B<T>>>(S&, T);",
        "<<<<<<< HEAD",
        "k<<<1, 2>>>;",
    ],
)
def test_what_is_not_a_launch_stays(text):
    assert rewrite(text) == text


def test_apostrophes_do_not_hide_a_launch():
    text = "int n = 1'000; char c = '\"'; k<<<n, 0>>>();"
    assert rewrite(text).endswith(launch("k", "n, 0", "") + ";")


@given(st.lists(st.sampled_from(["", " ", "\n", '\n# 30 "a.h"\n']), min_size=12, max_size=12))
def test_lines_stay_where_they_are(gaps):
    tokens = ["ns", "::", "k", "<", "int", ">", "<<<", "1", ">>>", "(", "argument", ")"]
    text = "".join(token + gap for token, gap in zip(tokens, gaps, strict=True)) + "; after"
    result = rewrite(text)
    assert "SPMD_LAUNCHED" in result
    for word in ("argument", "after"):
        assert line_of(word, result) == line_of(word, text)
