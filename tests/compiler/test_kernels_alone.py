"""What an object carries of a source that includes torch. A few lines in a folder of that name stand for torch."""

import pytest

from spmd_ascend import device_profiles
from spmd_ascend.compiler import kernels_alone, sides
from spmd_ascend.compiler.frontend.reading import Reader, Source
from spmd_ascend.compiler.request import Request

pytestmark = pytest.mark.full

LIBRARY = """#include <array>
namespace at { struct Tensor { int* data; }; struct Half { short bits; }; }
inline int chosen(int) { return 1; }
#define REGISTER(name) static void name()
"""
HOST_CODE = """
using namespace at;
namespace ops {
int* data_of(const Tensor& x) { return x.data; }
void start(const at::Tensor& x) { k<int, 3><<<1, 1>>>(data_of(x)); }
}
REGISTER(operators) { ops::start({}); }
"""


def carried(tmp_path, body):
    (tmp_path / "torch/include").mkdir(parents=True)
    (tmp_path / "torch/include/library.h").write_text(LIBRARY)
    kernel = f"template <typename T, int N> __global__ void k(T* x) {{ {body} }}"
    (tmp_path / "op.asc").write_text(
        f'#include "library.h"\ninline int chosen(long) {{ return 2; }}\n{kernel}{HOST_CODE}'
    )
    device = device_profiles.load("ascend950")
    request = Request((tmp_path / "op.asc",), (), (tmp_path / "torch/include",), device, with_main=True)
    source = kernels_alone.source_of(sides.compile_both(Source(request, Reader().read(request), 0)))
    return source.reading.device.text


@pytest.mark.parametrize(("body", "needs_array"), [("*x = N;", False), ("*x = sizeof(std::array<T, N>);", True)])
def test_the_library_and_its_users_are_left_out(tmp_path, body, needs_array):
    text = carried(tmp_path, body)
    assert body in text and "&k<int, 3>" in text
    assert "Tensor" not in text and "REGISTER" not in text
    assert "#include <array>" in text or not needs_array


@pytest.mark.parametrize(
    "body", ["*x = sizeof(at::Half);", "*x = chosen(N);"], ids=["needs a type", "another overload"]
)
def test_all_is_kept_if_device_code_would_change(tmp_path, body):
    assert "struct Tensor" in carried(tmp_path, body)
