#pragma once
#include "spmd/basic/asserts.h"
