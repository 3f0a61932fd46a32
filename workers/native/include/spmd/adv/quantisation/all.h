// Quantisation, and its two inverses.
#pragma once
#include "spmd/adv/quantisation/antiquantise.h"
#include "spmd/adv/quantisation/dequantise.h"
#include "spmd/adv/quantisation/quantise.h"
