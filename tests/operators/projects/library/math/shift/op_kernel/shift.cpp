#include "../rows/arch35/rows.h"

extern "C" __global__ __aicore__ void shift(GM_ADDR x, GM_ADDR by, GM_ADDR y, GM_ADDR workspace, GM_ADDR tiling)
{
    REGISTER_TILING_DEFAULT(RowsTiling);
    GET_TILING_DATA(rows, tiling);
    if (TILING_KEY_IS(7)) add_to_rows<DTYPE_X>(x, y, rows, SHIFT_SIGN * rows.by);
}
