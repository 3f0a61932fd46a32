# `spmd-ascend env` has already built the runtime with this toolchain.
set(CMAKE_ASC_COMPILER_WORKS TRUE)
