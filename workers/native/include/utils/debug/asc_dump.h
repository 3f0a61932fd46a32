#pragma once
#include "spmd/basic/dump.h"
