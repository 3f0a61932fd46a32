// All of libtorch_npu.so. The headers call this, or a linker with --as-needed would drop the library, and with it the
// dependencies through which an extension may get torch's symbols and the runtime's.
extern "C" void spmd_torch_npu_is_linked() {}
