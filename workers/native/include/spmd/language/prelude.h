// The language itself: included before every source file, as programs use it with no include of their own.
#pragma once
#include <assert.h>
#include <stdio.h>
#include <time.h>

#include <cstdint>

#include "spmd/abi/engine.h"
#include "spmd/language/chip_macros.h"
#include "spmd/language/qualifiers.h"

#include "spmd/abi/launch.h"
#include "spmd/elements/vector_exp.h"
#include "spmd/instructions/checks.h"
#include "spmd/language/builtins.h"
#include "spmd/language/hooks.h"
#include "spmd/language/overloads.h"
#include "spmd/language/vf_call.h"

#if SPMD_SIMT
#include "spmd/language/short_vectors.h"
#include "spmd/simt/arithmetic_hooks.h"
#include "spmd/simt/counted_regions.h"
#include "spmd/simt/regions.h"
#include "spmd/simt/seeded_cache.h"
#include "spmd/simt/seeded_regions.h"
#include "spmd/simt/whole_warps.h"
#endif
