// The language itself: included before every source file, as programs use it with no include of their own.
#pragma once
#include <assert.h>
#include <stdio.h>
#include <time.h>

#include <cstdint>

#include "spmd/chip_macros.h"
#include "spmd/engine.h"
#include "spmd/qualifiers.h"

#include "spmd/builtins.h"
#include "spmd/checks.h"
#include "spmd/hooks.h"
#include "spmd/launch.h"
#include "spmd/vf_call.h"

#if SPMD_SIMT
#include "spmd/short_vectors.h"
#include "spmd/simt/arithmetic_hooks.h"
#include "spmd/simt/regions.h"
#endif
