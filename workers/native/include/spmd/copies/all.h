// DataCopy and DataCopyPad, in all their forms.
#pragma once
#include "spmd/copies/atomic_mode.h"
#include "spmd/copies/blocks.h"
#include "spmd/copies/fractals.h"
#include "spmd/copies/nddma.h"
#include "spmd/copies/padded.h"
#include "spmd/copies/slices.h"
