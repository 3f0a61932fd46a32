#pragma once
#include "spmd/basic/standard_library.h"
