#include "op_common/atvoss/elewise/elewise_tiling.h"

#include "op_common/log/log.h"

int ElewiseTilingKey(bool is_copy) { return is_copy ? 7 : 8; }
