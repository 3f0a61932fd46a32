# Source this to make a package of operators known to the programs that the shell starts.
spmd_ascend_package=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export ASCEND_CUSTOM_OPP_PATH="$spmd_ascend_package${ASCEND_CUSTOM_OPP_PATH:+:$ASCEND_CUSTOM_OPP_PATH}"
export LD_LIBRARY_PATH="$spmd_ascend_package/op_api/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
unset spmd_ascend_package
