// An operator project lists here the template arguments for which its framework is to build the kernel. Python names
// the instance that it launches, so the lists are not read.
#pragma once

#define ASCENDC_TPL_ARGS_DECL(...) static_assert(true)
#define ASCENDC_TPL_SEL(...) static_assert(true)
