// Vector operations on tensors.
#pragma once
#include "spmd/tensor/arithmetic.h"
