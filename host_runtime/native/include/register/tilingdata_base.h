#include "tiling/tiling_data.h"
