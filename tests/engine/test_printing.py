"""What device code prints, and when and in what order the host shows it."""

import numpy as np
from programs import kernels, run


def test_output_is_in_block_order_on_any_number_of_workers(any_workers, capsys):
    ops = kernels("""
__global__ void k(int* turn) {
    if (threadIdx.x == 0) while (*turn != int(gridDim.x - 1 - blockIdx.x)) {}
    asc_syncthreads();
    printf("%u.%u ", blockIdx.x, threadIdx.x);
    asc_syncthreads();
    if (threadIdx.x == 0) ++*turn;
}""")
    ops.k[10, 40](np.zeros(1, np.int32))
    assert capsys.readouterr().out == "".join(f"{block}.{thread} " for block in range(10) for thread in range(40))


def test_formats(rt, capsys):
    ops = kernels(r"""
__global__ __vector__ void k(half h) {
    AscendC::printf("%.2f %g %s %ld|%5d|\n", h, bfloat16_t(3), "文本 %d", GetBlockNum(), -1);
    PRINTF("%f\n", h);
}""")
    ops.k[1, 0, rt.aclrtCreateStream()](1.5)
    rt.aclrtSynchronizeDevice()
    assert capsys.readouterr().out == "1.50 3 文本 %d 1|   -1|\n1.500000\n"


def test_device_output_appears_where_the_host_waits(tmp_path):
    text = """
__global__ void k() { printf("device %u\\n", threadIdx.x); assert(threadIdx.x == 0); }
int main() {
    aclrtSetDevice(0);
    k<<<1, 2, 0, nullptr>>>();
    printf("before\\n");
    printf("after %d\\n", aclrtSynchronizeDevice());
}"""
    assert run(tmp_path, text).stdout == "before\ndevice 0\ndevice 1\nafter 507035\n"
