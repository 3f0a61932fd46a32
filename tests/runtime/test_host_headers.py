"""The helpers that the vendor's headers give host code."""

import pytest
from programs import run

pytestmark = pytest.mark.full

# Each starts from `char to[6] = "ab"`, and has the code and the text that it must leave.
CALLS = {
    'memcpy_s(to, 6, "xyz", 3)': "0 xyz",
    'memcpy_s(to, 2, "xyz", 3)': "162 ",
    "memcpy_s(to, 6, nullptr, 3)": "150 ",
    'memcpy_s(to, 0, "xyz", 3)': "34 ab",
    "memcpy_s(to + 1, 5, to, 2)": "182 a",
    "memmove_s(to + 1, 5, to, 2)": "0 aab",
    "memset_s(to, 3, 'z', 4)": "162 zzz",
    "memset_s(to, 3, 'z', 1)": "0 zb",
    'strcpy_s(to, 6, "12345")': "0 12345",
    'strcpy_s(to, 6, "123456")': "162 ",
    'strncpy_s(to, 6, "123456", 2)': "0 12",
    'strcat_s(to, 6, "cde")': "0 abcde",
    'strcat_s(to, 6, "cdef")': "162 ",
    'strncat_s(to, 6, "cdef", 1)': "0 abc",
    'sprintf_s(to, 6, "%d", 12345)': "5 12345",
    'sprintf_s(to, 6, "%d", 123456)': "-1 ",
    'snprintf_s(to, 6, 3, "%d", 123456)': "-1 123",
}


def test_bounded_functions_and_logging(tmp_path):
    steps = [f'{{ char to[6] = "ab"; const int code = {call}; printf("%d %s\\n", code, to); }}' for call in CALLS]
    steps += ['dlog_error(0, "code %d", 7); dlog_debug(0, "unseen");']
    main = "\n".join(['#include "securec.h"', '#include "toolchain/slog.h"', "int main() {", *steps, "}"])
    done = run(tmp_path, main)
    assert dict(zip(CALLS, done.stdout.splitlines(), strict=True)) == CALLS
    assert "code 7" in done.stderr and "unseen" not in done.stderr
