import pytest
from hypothesis import given
from hypothesis import strategies as st

from spmd_ascend.compiler.rewrite import rewrite


def launch(callee, parts, arguments):
    return f"(::spmd::configure({parts}), {callee}({arguments}), ::spmd_launched())"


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
    assert rewrite(text.encode()).decode() == f"{before}{launch(callee, 'n >> 1, 0, s', 'f(1, 2), {3}')};"


@pytest.mark.parametrize("parts", ["dim3(a > b), 2", "1, size<T>", "1, (x >> 1) >> 2", "{1, 2}, 3"])
def test_angle_brackets_within_the_parts(parts):
    assert rewrite(f"k<<<{parts}>>>();".encode()).decode() == launch("k", parts, "") + ";"


@pytest.mark.parametrize(
    "text",
    [
        '"k<<<1, 2>>>(3)"',
        '"\\" k<<<1, 2>>>(3)"',
        "// k<<<1, 2>>>(3)",
        "// continued \\\n k<<<1, 2>>>(3)",
        "/* \n k<<<1, 2>>>(3) */",
        'R"x(")" k<<<1, 2>>>(3))x"',
        "friend S& operator<<<A<B<T>>>(S&, T);",
        "<<<<<<< HEAD",
        "k<<<1, 2>>>;",
    ],
)
def test_what_is_not_a_launch_stays(text):
    assert rewrite(text.encode()) == text.encode()


def test_apostrophes_do_not_hide_a_launch():
    text = "int n = 1'000; char c = '\"';\n#if 0\nit's\n#endif\nk<<<n, 0>>>();"
    assert rewrite(text.encode()).decode().endswith(launch("k", "n, 0", "") + ";")


def test_a_gbk_character_that_ends_in_a_backslash_continues_nothing():
    assert "誠".encode("gbk").endswith(b"\\")
    result = rewrite("// 誠\nk<<<1, 0>>>();".encode("gbk"))
    assert b"\\\n" not in result and result.endswith(b"spmd_launched());")


@given(st.lists(st.sampled_from(["", " ", "\n", "\r\n", " \\\n", "/* \n */", "// c\n"]), min_size=12, max_size=12))
def test_lines_stay_where_they_are(gaps):
    tokens = ["ns", "::", "k", "<", "int", ">", "<<<", "1", ">>>", "(", "argument", ")"]
    text = "".join(token + gap for token, gap in zip(tokens, gaps, strict=True)) + "; after"
    result = rewrite(text.encode()).decode()
    assert "spmd_launched" in result
    for word in ("argument", "after"):
        assert result.partition(word)[0].count("\n") == text.partition(word)[0].count("\n")
