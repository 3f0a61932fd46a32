// Of the host tiling API, only the platform is emulated.
#include "tiling/platform/platform_ascendc.h"
