// The SIMT API of Ascend C. The float functions that the C library has are its own (but see arithmetic_hooks.h).
#pragma once
#include <math.h>
#include <stdlib.h>

#include "simt_api/math_constants.h"
#include "spmd/simt/atomics.h"
#include "spmd/simt/conversions.h"
#include "spmd/simt/float_maths.h"
#include "spmd/simt/integer_maths.h"
#include "spmd/simt/memory.h"
#include "spmd/simt/narrow_maths.h"
#include "spmd/simt/older_builtins.h"
#include "spmd/simt/warp.h"
