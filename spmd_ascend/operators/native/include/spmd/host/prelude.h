// What every file of a host side starts with. It is precompiled. The vendor's headers bring in most of the standard
// library, and programs rely on that.
#pragma once
#include <algorithm>
#include <array>
#include <cinttypes>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <iostream>
#include <limits>
#include <list>
#include <map>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "graph/utils/math_util.h"
#include "graph/utils/type_utils.h"
#include "register/op_def_registry.h"
#include "register/op_impl_registry.h"
#include "securec.h"
#include "tiling/shapes.h"

// Most files want these macros, or do not mind them. One that fails to compile is tried again without them, because
// it may define its own INT_MAX, or say `using ge::GRAPH_FAILED`.
#ifndef SPMD_FEWEST_MACROS
#include <cfloat>
#include <climits>

// So that a refusal can be reported at the line that returned it.
#define GRAPH_FAILED spmd_noted_failure(__FILE__, __LINE__)
#endif
