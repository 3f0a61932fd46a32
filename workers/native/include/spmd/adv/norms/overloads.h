// For the calls that take their temporary buffer between other parameters.
#pragma once
#include "spmd/adv/elements.h"

// Two overloads: one takes a temporary buffer between the parameters `Before` and `After`, and one does not.
// `scratch` is the name by which the body knows it.
#define SPMD_AROUND_SCRATCH(Name, Template, Before, scratch, After, ...)                                          \
    SPMD_OVERLOAD(Name, Template, (SPMD_UNWRAP Before, SPMD_SHARED_TMP(scratch), SPMD_UNWRAP After), __VA_ARGS__) \
    SPMD_OVERLOAD(Name, Template, (SPMD_UNWRAP Before, SPMD_UNWRAP After), const adv::Scratch scratch{}; __VA_ARGS__)
