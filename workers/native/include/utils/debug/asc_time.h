// printf, assert and clock need no header of their own.
#pragma once
#include "spmd/basic/system.h"
