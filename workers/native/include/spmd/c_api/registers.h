// The C API's registers: other spellings of AscendC::Reg.
#pragma once
#include "spmd/c_api/reg/arithmetic.h"
#include "spmd/c_api/reg/casts.h"
#include "spmd/c_api/reg/loads.h"
#include "spmd/c_api/reg/masks.h"
#include "spmd/c_api/reg/permutes.h"
#include "spmd/c_api/reg/stores.h"
