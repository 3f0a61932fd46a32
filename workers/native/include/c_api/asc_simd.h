// The C API.
#pragma once
#include "spmd/c_api/registers.h"
