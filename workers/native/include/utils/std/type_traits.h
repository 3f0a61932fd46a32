#pragma once
#include "spmd/standard_library.h"
