// The tiling records of the normalisations.
#pragma once
#include "kernel_tiling/records.h"
