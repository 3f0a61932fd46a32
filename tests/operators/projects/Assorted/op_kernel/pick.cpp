// y = x[start::step] + bias, by way of the workspace.
#include "kernel_operator.h"
#include "pick_keys.h"
using namespace AscendC;

static_assert(IsSameType<TypeFromId<DT_INT32>::type, int32_t>::value);

template <typename T, int STEP, bool HAS_BIAS>
__global__ __aicore__ void work(GM_ADDR x, GM_ADDR bias, GM_ADDR first, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(PickTiling);
    GET_TILING_DATA(data, tiling);
    static_assert(sizeof(T) == sizeof(DTYPE_X) && FORMAT_X == FORMAT_ND && sizeof(DTYPE_FIRST) == 8);
    SetSysWorkspace(workspace);
    auto* kept = (__gm__ T*)GetUserWorkspace(workspace);
    if (GetSysWorkSpacePtr() == nullptr || (bias == nullptr) == HAS_BIAS) return;
    for (int64_t i = 0; i < data.count; ++i) kept[i] = ((__gm__ T*)x)[data.start + i * STEP];  // KEPT
    for (int64_t i = 0; i < data.count; ++i) ((__gm__ T*)y)[i] = kept[i] + (HAS_BIAS ? *(__gm__ T*)bias : 0);
}

// The framework launches only this one, so it may call the other.
template <typename T, int STEP, bool HAS_BIAS>
__global__ __aicore__ void pick(GM_ADDR x, GM_ADDR bias, GM_ADDR first, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    work<T, STEP, HAS_BIAS>(x, bias, first, y, workspace, tiling);
}
