// The C API of the vector core.
#pragma once
#include "spmd/c_api/registers.h"
#include "spmd/tensor/accepted_types.h"

#include "spmd/c_api/arithmetic.h"
#include "spmd/c_api/casts.h"
#include "spmd/c_api/comparisons.h"
#include "spmd/c_api/copies.h"
#include "spmd/c_api/copy_modes.h"
#include "spmd/c_api/permutations.h"
#include "spmd/c_api/reductions.h"
#include "spmd/c_api/scalar_unit.h"
#include "spmd/c_api/sync.h"
#include "spmd/c_api/system.h"
