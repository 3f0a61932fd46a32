// The normalisations.
#pragma once
#include "spmd/adv/norms/channel_norms.h"
#include "spmd/adv/norms/gradients.h"
#include "spmd/adv/norms/layer_norm.h"
#include "spmd/adv/norms/rms_norm.h"
#include "spmd/adv/norms/welford.h"
