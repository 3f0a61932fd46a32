#pragma once
#include "ascendc/host_api/tiling/template_argument.h"

#define LONG_STEP 7

ASCENDC_TPL_ARGS_DECL(Pick, ASCENDC_TPL_DATATYPE_DECL(T, C_DT_FLOAT, C_DT_INT32),
                      ASCENDC_TPL_UINT_DECL(STEP, ASCENDC_TPL_4_BW, ASCENDC_TPL_UI_MIX, 1, 1, 3, LONG_STEP),
                      ASCENDC_TPL_BOOL_DECL(HAS_BIAS, 0, 1), );

ASCENDC_TPL_SEL(ASCENDC_TPL_ARGS_SEL(ASCENDC_TPL_DATATYPE_SEL(T, C_DT_FLOAT, C_DT_INT32),
                                     ASCENDC_TPL_UINT_SEL(STEP, ASCENDC_TPL_UI_LIST, 2, LONG_STEP),
                                     ASCENDC_TPL_BOOL_SEL(HAS_BIAS, 0, 1)), );

struct PickTiling {
    int64_t start, count;
};
