"""What the tests of the C API share: a kernel that works on an image of UB."""

import numpy as np
from device import switch_cases

A2 = "ascend910b"
INCLUDE = '#include "c_api/asc_simd.h"\n'
REGION = 4096


class Cases:
    """One kernel, `on_ub`, with a case for each statement that is added.

    A statement sees three regions of UB as D(T), A(T) and B(T), the same three in GM as gm, and numbers as p[i].
    """

    def __init__(self, statements=()):
        self.statements = list(statements)

    def add(self, statement):
        self.statements.append(statement)
        return statement

    def source(self):
        """A function for each case compiles faster than one that has them all."""
        head = "__aicore__ __attribute__((noinline)) void case{}(__ubuf__ uint8_t* ub, GM_ADDR gm, __gm__ int64_t* p)"
        functions = "".join(f"{head.format(index)} {{ {body}; }}\n" for index, body in enumerate(self.statements))
        cases = switch_cases(f"case{index}(ub, gm, p)" for index in range(len(self.statements)))
        return f"""{INCLUDE}
        #define D(T) ((__ubuf__ T*)ub)
        #define A(T) ((__ubuf__ T*)(ub + {REGION}))
        #define B(T) ((__ubuf__ T*)(ub + {2 * REGION}))
        #define G(T) ((__gm__ T*)gm)
        {functions}
        __global__ __vector__ void on_ub(int which, __gm__ uint8_t* image, __gm__ uint8_t* gm, __gm__ int64_t* p) {{
            asc_init();
            __ubuf__ uint8_t ub[{3 * REGION}];
            asc_copy_gm2ub_sync(ub, image, sizeof ub);
            switch (which) {{ {cases} }}
            asc_sync();
            asc_copy_ub2gm(image, ub, sizeof ub);
        }}"""

    def run(self, ops, runtime, statement, regions, numbers=(), gm=None):
        """Returns the first region as the type that it was given in, GM likewise, and the numbers."""
        image = np.zeros((3, REGION), np.uint8)
        for row, values in zip(image, regions, strict=False):
            row[: values.nbytes] = values.view(np.uint8)
        gm = np.zeros(8, np.uint8) if gm is None else gm.copy()
        numbers = np.array([int(number) % 2**64 for number in (*numbers, *[0] * 8)], np.uint64).view(np.int64)
        launch(runtime, ops.on_ub[1], self.statements.index(statement), image, gm, numbers)
        return image[0].view(regions[0].dtype), gm, numbers


def launch(runtime, kernel, *arguments):
    """Launches on this runtime, whichever is the current one, and copies arrays there and back."""
    arrays = {index: value for index, value in enumerate(arguments) if isinstance(value, np.ndarray)}
    pointers = {index: runtime.aclrtMalloc(array.nbytes) for index, array in arrays.items()}
    try:
        for index, array in arrays.items():
            runtime.aclrtMemcpy(pointers[index], array.view(np.uint8))
        kernel(*(pointers.get(index, value) for index, value in enumerate(arguments)))
        runtime.aclrtSynchronizeDevice()
        for index, array in arrays.items():
            runtime.aclrtMemcpy(array.view(np.uint8), pointers[index])
    finally:
        for pointer in pointers.values():
            runtime.aclrtFree(pointer)


def noise(dtype, seed, count=None):
    """Random bits: a region of them, unless told."""
    size = REGION if count is None else count * np.dtype(dtype).itemsize
    return np.frombuffer(np.random.default_rng(seed).bytes(size), dtype).copy()
