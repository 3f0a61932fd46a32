#include "tiling/shapes.h"
