// Vector operations on tensors.
#pragma once
#include "spmd/tensor/arithmetic.h"
#include "spmd/tensor/casts.h"
#include "spmd/tensor/comparisons.h"
#include "spmd/tensor/compound.h"
#include "spmd/tensor/fills.h"
#include "spmd/tensor/gathers.h"
#include "spmd/tensor/reductions.h"
#include "spmd/tensor/scalar_operands.h"
#include "spmd/tensor/sorts.h"
#include "spmd/tensor/transposes.h"
