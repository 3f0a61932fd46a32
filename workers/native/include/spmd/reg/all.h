// AscendC::Reg.
#pragma once
#include "spmd/reg/registers.h"
